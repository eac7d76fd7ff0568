package server

import "github.com/dossier/dossier/index/qdrant"

// openQdrant returns the store that the config names, or nil if it names none.
func (s *Server) openQdrant() (*qdrant.Store, error) {
	if s.config.Qdrant.URL == "" {
		return nil, nil
	}
	store, err := qdrant.Open(s.config.Qdrant, s.Ledger, s.log)
	if err == nil {
		s.onClose(store.Close)
	}
	return store, err
}
