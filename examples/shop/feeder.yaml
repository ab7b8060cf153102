# A small shop with every kind of pipeline. README.md has the commands to try.
site: shop
connections: local

pipelines:
  users: # one row for each customer, in Redis
    kind: features
    source: {file: data/users.csv}
    key: user_id
    columns: {likes: list<string>, bought: list<string>, embedding: list<float>}
    vector: {column: embedding, space: shop-v1}

  products: # one row for each product, in Redis
    kind: features
    source: {file: data/products.csv}
    key: product_id

  product-tags: # a search index by category, in Elasticsearch
    kind: tags
    source: {file: data/products.csv}
    key: product_id
    tags: category
    fields: [price]
    cursor: updated_at

  product-vectors: # one embedding for each product, in Milvus
    kind: vectors
    source: {file: data/products.csv}
    key: product_id
    vector: {column: embedding, metric: cosine, space: shop-v1}
    fields: [price]

  bestsellers: # the products in order of sales, in Redis
    kind: lists
    source: {file: data/products.csv}
    item: product_id
    score: sales

  editorial: # blocks and pins, in Redis
    kind: rules
    source: {file: data/rules.csv}

serving:
  user: {features: users, tags: likes, seen: bought}
  item: {features: products, author: brand, category: category}
  deadline: 30s # the default is 1s, which local servers can miss on a busy laptop
  explain: true # lets every caller see why an item was chosen; in production, set admin_token instead
  scenes:
    default:
      recall: {product-vectors: 10, product-tags: 10, bestsellers: 10}
      rank: {linear: {recall: 1, item.rating: 0.2}}
      diversity: {author: 2}
