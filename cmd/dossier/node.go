package main

import (
	"context"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/server"
)

type nodeCmd struct {
	List   nodeListCmd   `cmd:"" default:"1" help:"List the nodes, and how far each has come."`
	Forget nodeForgetCmd `cmd:"" help:"Strike off a node whose data folder has been destroyed."`
}

func (*nodeCmd) Help() string {
	return `An erasure stays pending for a node that is down, until it starts again or is forgotten.

	dossier node list
	dossier node forget web3-k3v9q2`
}

type nodeListCmd struct{}

func (*nodeListCmd) Run(ctx context.Context, s *session) error {
	var list server.NodeList
	if err := s.call(ctx, "GET /nodes", nil, &list); err != nil {
		return err
	}
	return s.print(list, func(row func(...any)) {
		row("NODE", "STATE", "SEEN", "PURGED TO", "CAUSE")
		for _, n := range list.Nodes {
			state := "down"
			if n.Up && n.Serving {
				state = "serving"
			} else if n.Up {
				state = "up"
			}
			row(n.Name, state, n.Seen.Format(time.RFC3339), n.Purged, n.Cause)
		}
	})
}

type nodeForgetCmd struct {
	Name string `arg:"" help:"As dossier node list gives it."`
}

func (c *nodeForgetCmd) Run(ctx context.Context, s *session) error {
	if err := s.call(ctx, client.Path("DELETE /nodes/%s", c.Name), nil, nil); err != nil {
		return err
	}
	return s.print(map[string]string{"forgotten": c.Name}, func(row func(...any)) { row("forgot " + c.Name) })
}
