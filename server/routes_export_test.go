package server

import "regexp"

// Routes lists what the router serves, whether or not OpenAPI describes it.
func (s *Server) Routes() (patterns []string) {
	for _, r := range s.echo.Routes() {
		patterns = append(patterns, r.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(r.Path, "{$1}"))
	}
	return patterns
}
