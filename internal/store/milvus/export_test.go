package milvus

// WithAlias returns a store whose names all follow from alias.
func (s *Store) WithAlias(alias string) *Store { return &Store{Client: s.Client, alias: alias} }
