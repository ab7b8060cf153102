openapi: 3.0.3
info:
  title: Feeder
  version: "1"
  description: |
    The routes of feeder-serve. feeder-pumpkin has the same, but for /v1/admin/ and /v1/fallback/.
    A token is needed only where the config sets one. The routes under /v1/store/, and those between roles under /v1/roles/,
    are for Feeder itself. The candidates and ranker roles have only those of their role, flush, reload, /healthz, /readyz and /metrics.
security:
  - token: []
  - {}

paths:
  /v1/recommend:
    post:
      operationId: recommend
      summary: One page of recommendations
      description: A dependency that fails lowers the answer's step, and not its status.
      parameters:
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RecommendRequest"}
            example: {user: "7", count: 20, filters: {genre: [Comedy, Drama], rating: {gte: 3.5}}}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
              example:
                items: [{id: "318", score: 1.5, source: popular}]
                next_page: ""
                step: normal
                versions: {popular: 20260302-020011-vmgap}
                rules_age_seconds: null
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/features:
    post:
      operationId: getFeatures
      summary: Some keys of one pipeline, from one version
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/FeaturesRequest"}
            example: {pipeline: users, keys: ["7", 8]}
      responses:
        "200":
          description: A result for each key, in order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Features"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /get-online-features:
    post:
      operationId: getOnlineFeatures
      summary: Features in Feast's format
      parameters:
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/FeastRequest"}
            example: {features: ["users:age"], entities: {user_id: [7, 8]}}
      responses:
        "200":
          description: A result for each key column, and then for each feature.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/FeastReply"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/fallback/{part}:
    get:
      operationId: getFallback
      summary: The lists or the rules that feeder-pumpkin keeps
      parameters:
        - {name: part, in: path, required: true, schema: {type: string, enum: [lists, rules]}}
        - {name: If-None-Match, in: header, description: The ETag of the copy that the caller has., schema: {type: string}}
        - name: wait
          in: query
          description: For rules, how long to hold back a 304 in case they change. More than 20s counts as 20s.
          schema: {type: string, example: 10s}
      responses:
        "200":
          description: The part, in Feeder's own format.
          headers:
            ETag: {required: true, schema: {type: string}}
            Feeder-Rules-Confirmed: {$ref: "#/components/headers/RulesConfirmed"}
            Feeder-Rules-Lag: {$ref: "#/components/headers/RulesLag"}
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "304":
          description: The caller's copy is current.
          headers:
            Feeder-Rules-Confirmed: {$ref: "#/components/headers/RulesConfirmed"}
            Feeder-Rules-Lag: {$ref: "#/components/headers/RulesLag"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/admin/step:
    get:
      operationId: getStep
      summary: The step that is forced on this process
      security: &admin
        - adminToken: []
      responses:
        "200": {$ref: "#/components/responses/ForcedStep"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
    put:
      operationId: forceStep
      summary: Force a step on this process, or lift it
      security: *admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ForcedStep"}
            example: {step: pumpkin}
      responses:
        "200": {$ref: "#/components/responses/ForcedStep"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}

  /v1/admin/flush:
    post:
      operationId: flushCaches
      summary: Empty this process's caches
      security: *admin
      responses:
        "204": {description: The caches are empty.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /v1/admin/reload:
    post:
      operationId: reloadConfig
      summary: Read the config again, and apply all of it or none
      security: *admin
      responses:
        "204": {description: The new config applies.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "422":
          description: The old config still applies. The error has the new one's problems, one on each line.
          content: &failure
            application/json:
              schema: {$ref: "#/components/schemas/Failure"}

  /healthz:
    get:
      operationId: health
      summary: Whether the process runs
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}

  /readyz:
    get:
      operationId: readiness
      summary: Whether the process should be sent requests
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      security: []
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The config's serving.token.}
    adminToken: {type: http, scheme: bearer, description: The config's serving.admin_token.}

  parameters:
    Timeout:
      name: Feeder-Timeout
      in: header
      description: The caller's remaining time. It can only shorten the server's deadline.
      schema: {type: string, example: 250ms}

  headers:
    RulesConfirmed:
      description: When the rules were last found to match Redis.
      schema: {type: string, format: date-time}
    RulesLag:
      description: How long before that Redis was last known to have all of the rules' topic, as a duration such as 1.5s.
      schema: {type: string}

  responses:
    OK:
      description: The word ok.
      content:
        text/plain:
          schema: {type: string}
    ForcedStep:
      description: The step that is forced now.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ForcedStep"}
    Invalid: {description: The request is malformed. The error names the field., content: *failure}
    Unauthorized: {description: The bearer token is missing or wrong., content: *failure}
    Forbidden: {description: "The caller may not do this, such as ask for an explanation without the admin token.", content: *failure}
    NotFound: {description: The config has no such scene or pipeline., content: *failure}
    TooLarge: {description: "The body is over 1 MiB, or a read of features is too large.", content: *failure}
    Unavailable: {description: "What the answer needs cannot be read, or has never been had, or other requests hold the memory.", content: *failure}

  schemas:
    Failure:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {type: string}

    Id:
      description: An integer stands for its digits.
      oneOf:
        - {type: string, maxLength: 1024}
        - {type: integer}
    Key:
      description: An id, or the parts of a composite key.
      oneOf:
        - $ref: "#/components/schemas/Id"
        - {type: array, minItems: 1, items: {$ref: "#/components/schemas/Id"}}
    Step:
      type: string
      description: How degraded an answer is, from not at all to precomputed lists.
      enum: [normal, light, partial, emergency, unranked, pumpkin]
    ForcedStep:
      type: object
      description: The step normal forces nothing.
      additionalProperties: false
      required: [step]
      properties:
        step: {$ref: "#/components/schemas/Step"}

    RecommendRequest:
      type: object
      description: A field that is null counts as absent.
      additionalProperties: false
      properties:
        user:
          description: Left out for a visitor. A composite key has at most 16 parts.
          nullable: true
          allOf: [{$ref: "#/components/schemas/Key"}]
        count: {type: integer, nullable: true, minimum: 1, maximum: 500, default: 20}
        page: {type: string, nullable: true, maxLength: 4096, description: "The next_page of the answer before, for the same user and scene."}
        scene: {type: string, nullable: true, maxLength: 1024, default: default}
        segment:
          description: Names the popular list of a user whose features name none, or cannot be read.
          nullable: true
          allOf: [{$ref: "#/components/schemas/Id"}]
        filters:
          type: object
          nullable: true
          description: A condition for each of some item columns. All must hold. Together they have at most 1000 values.
          maxProperties: 20
          additionalProperties: {$ref: "#/components/schemas/Filter"}
        exclude: {type: array, nullable: true, maxItems: 2000, items: {$ref: "#/components/schemas/Id"}}
        explain: {type: boolean, nullable: true, description: Needs serving.explain or the admin token.}
        why_not:
          type: array
          nullable: true
          description: Ids to give a verdict on. Needs what explain does.
          maxItems: 100
          items: {$ref: "#/components/schemas/Id"}
    Scalar:
      oneOf: [{type: string}, {type: number}, {type: boolean}]
    Scalars:
      oneOf:
        - $ref: "#/components/schemas/Scalar"
        - {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Scalar"}}
    Filter:
      description: A bare value or list means in. A list column matches in if any element does, and not_in if none does. Null matches only not_in.
      oneOf:
        - $ref: "#/components/schemas/Scalars"
        - type: object
          additionalProperties: false
          minProperties: 1
          properties:
            in: {$ref: "#/components/schemas/Scalars"}
            not_in: {$ref: "#/components/schemas/Scalars"}
            gt: {$ref: "#/components/schemas/Scalar"}
            gte: {$ref: "#/components/schemas/Scalar"}
            lt: {$ref: "#/components/schemas/Scalar"}
            lte: {$ref: "#/components/schemas/Scalar"}

    Page:
      type: object
      additionalProperties: false
      required: [items, next_page, step, versions, rules_age_seconds]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Item"}}
        next_page: {type: string, description: Empty at the end of the feed.}
        step: {$ref: "#/components/schemas/Step"}
        reasons: {type: array, items: {type: string}, description: Why the step is not normal.}
        notes: {type: array, items: {type: string}, description: What was left out although nothing is down.}
        versions: {type: object, additionalProperties: {type: string}, description: "By pipeline, each version that the answer was made from."}
        model: {type: string, description: The version of the model that ranked it.}
        rules_age_seconds: {type: number, nullable: true, description: How long ago the rules were last known to have all of their topic (or of their source if they have none). Null where none apply.}
        explain: {$ref: "#/components/schemas/Explanation"}
        why_not: {type: object, additionalProperties: {$ref: "#/components/schemas/Verdict"}}
    Item:
      type: object
      additionalProperties: false
      required: [id, score, source]
      properties:
        id: {type: string}
        score: {type: number}
        source:
          type: string
          description: The pipeline that placed it highest, or pin, insert, fallback:vectors, fallback:segment, fallback:popular, fallback:picks or fallback:fixed.
    Stage:
      type: string
      enum: [user, recall, filter, rank, blend, page]
    Verdict:
      type: object
      additionalProperties: false
      required: [stage, reason]
      properties:
        stage: {$ref: "#/components/schemas/Stage"}
        reason:
          type: string
          enum: [not_recalled, blocked, excluded, seen, shown, deleted, blocked_author, unknown_author, filtered, over_quota, outscored, diversity, returned]
    Explanation:
      type: object
      additionalProperties: false
      required: [user_found, stages, sources, dropped, items]
      properties:
        user_found: {type: boolean}
        stages: {type: array, items: {$ref: "#/components/schemas/StageReport"}}
        sources: {type: array, items: {$ref: "#/components/schemas/SourceReport"}}
        dropped: {type: object, additionalProperties: {type: integer}, description: Candidates taken out for each of a verdict's reasons.}
        items: {type: array, items: {$ref: "#/components/schemas/ItemReport"}, description: Follows the page.}
    StageReport:
      type: object
      additionalProperties: false
      required: [stage, count, ms]
      properties:
        stage: {$ref: "#/components/schemas/Stage"}
        count: {type: integer, description: The candidates that it left.}
        ms: {type: number}
    SourceReport:
      type: object
      additionalProperties: false
      required: [source, quota, asked, recalled, kept, ms]
      properties:
        source: {type: string}
        version: {type: string}
        quota: {type: integer}
        asked: {type: integer, description: Includes the over-fetch.}
        recalled: {type: integer}
        kept: {type: integer, description: What went on to be ranked.}
        ms: {type: number}
        skipped: {type: string, description: Why it gave nothing.}
    ItemReport:
      type: object
      additionalProperties: false
      required: [id, sources, recall, rank]
      properties:
        id: {type: string}
        sources: {type: object, additionalProperties: {type: number}, description: Its own score in each source that recalled it.}
        recall: {type: number}
        rank: {type: number}
        boost: {type: number, description: What rules added to rank.}
        bonus: {type: number, description: What shares added to rank.}

    FeaturesRequest:
      type: object
      additionalProperties: false
      required: [keys]
      properties:
        pipeline: {type: string, description: "A features, vectors or lists pipeline. It may be left out where the config has one features pipeline."}
        keys: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Key"}}
    Features:
      type: object
      additionalProperties: false
      required: [pipeline, version, covers_until, results]
      properties:
        pipeline: {type: string}
        version: {type: string}
        covers_until: {type: string, format: date-time, nullable: true}
        watermark: {type: string, format: date-time, description: The event time that the real-time source has been applied up to.}
        results:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [key, found, value]
            properties:
              key: {type: string}
              found: {type: boolean}
              value: {nullable: true, description: "An object of columns, a list's entries, or null if the key is not found."}
              refused: {type: object, additionalProperties: {type: string}, description: "By column, why a value is null: it cannot be given exactly."}

    FeastRequest:
      type: object
      description: Needs features or feature_service. Other fields are ignored.
      required: [entities]
      properties:
        features: {type: array, nullable: true, maxItems: 5000, items: {type: string, example: "users:age"}}
        feature_service: {type: string, nullable: true, description: "A features pipeline, for all its columns."}
        entities:
          type: object
          description: Lists of one length, by column. A key column holds strings or integers, and any other is ignored.
          maxProperties: 1000
          additionalProperties: {type: array, maxItems: 10000, items: {nullable: true}}
        full_feature_names: {type: boolean, nullable: true}
        include_feature_view_version_metadata: {type: boolean, nullable: true}
    FeastReply:
      type: object
      additionalProperties: false
      required: [results, metadata]
      properties:
        results:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [values, statuses, event_timestamps]
            properties:
              values: {type: array, items: {nullable: true}}
              statuses: {type: array, items: {type: string, enum: [PRESENT, NULL_VALUE, NOT_FOUND, INVALID]}}
              event_timestamps: {type: array, items: {type: string, format: date-time}}
        metadata:
          type: object
          additionalProperties: false
          required: [feature_names]
          properties:
            feature_names: {type: array, items: {type: string}, description: Follows results.}
            feature_view_metadata:
              type: array
              items:
                type: object
                additionalProperties: false
                required: [name]
                properties:
                  name: {type: string}
