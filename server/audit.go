package server

import "context"

type auditor struct{}

func (s *Server) mountAudit(context.Context) error { return nil }
