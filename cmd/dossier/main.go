// Command dossier serves context to agents, and is the client of its own API.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/dossier/dossier/corpus"
)

type cli struct {
	session

	Serve    serveCmd    `cmd:"" help:"Run the server."`
	Ingest   ingestCmd   `cmd:"" help:"Load files and folders, or keep in step with them."`
	Document documentCmd `cmd:"" help:"List, read and delete documents."`
	Context  contextCmd  `cmd:"" help:"Get the passages that answer a query."`
	MCP      mcpCmd      `cmd:"" name:"mcp" help:"Give an agent its tools, over MCP on standard input and output."`
	Status   statusCmd   `cmd:"" help:"Show the bundle, the device, counts and freshness."`
	Node     nodeCmd     `cmd:"" help:"List and forget the nodes that share a Postgres ledger."`

	Access    accessCmd    `cmd:"" help:"Set, show and check who may read a document."`
	Principal principalCmd `cmd:"" help:"Manage users and groups."`
	Keys      keyCmd       `cmd:"" name:"key" help:"Manage API keys."`
	Whoami    whoamiCmd    `cmd:"" help:"Show the tenant, scopes and rights of the key in use."`

	Source  sourceCmd  `cmd:"" help:"List sources, and set how their documents age."`
	Changes changesCmd `cmd:"" help:"Ask whether an earlier context is still current."`

	Manifest  manifestCmd  `cmd:"" help:"Find, replay, explain and export past answers."`
	Audit     auditCmd     `cmd:"" help:"Verify the log, and read refusals and auditors' reads."`
	Erase     eraseCmd     `cmd:"" help:"Erase a document, or a user's queries."`
	Hold      holdCmd      `cmd:"" help:"Keep a document or a user's records from erasure and expiry."`
	Retention retentionCmd `cmd:"" help:"Set how long the past is kept."`
	Backup    backupCmd    `cmd:"" help:"Copy the ledger to a file, while it serves."`
	Restore   restoreCmd   `cmd:"" help:"Make a data folder from a backup."`

	Migrate migrateCmd `cmd:"" help:"Change the model, chunk size or language under traffic, and go back."`

	GPU   gpuCmd   `cmd:"" name:"gpu" help:"Set up a GPU."`
	Bench benchCmd `cmd:"" help:"Measure quality, staleness and speed."`

	Completion completionCmd `cmd:"" help:"Set up tab completion in your shell."`

	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// An exitCode ends a command that has already said what it found.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// The exit codes.
const (
	exitFailed exitCode = 1 // a refusal, a fault, or a check that did not pass
	exitUsage  exitCode = 2
)

func main() { os.Exit(int(run())) }

func run() exitCode {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	args := os.Args[1:]
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(len(args), 1):], "--help")
	}
	c := cli{session: session{out: os.Stdout, err: os.Stderr}}
	command, err := newParser(&c, kong.BindTo(ctx, (*context.Context)(nil))).Parse(args)
	if err != nil {
		command := "dossier"
		if parsed, ok := errors.AsType[*kong.ParseError](err); ok && parsed.Context != nil && parsed.Context.Selected() != nil {
			command = parsed.Context.Selected().FullPath()
		}
		c.notef("dossier: %v; see `%s --help`", err, command)
		return exitUsage
	}

	err = errors.Join(command.Run(&c.session), c.close())
	if code, said := errors.AsType[exitCode](err); said || err == nil {
		return code
	}
	switch code := corpus.CodeOf(err); {
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || code == "cancelled"):
		c.notef("dossier: interrupted")
	case code != "":
		c.notef("dossier: %s: %v", string(code), err)
	default:
		c.notef("dossier: %v", err)
	}
	return exitFailed
}

// failUnless ends a command that has printed a check's result, with err from the printing.
func failUnless(passed bool, err error) error {
	if err == nil && !passed {
		return exitFailed
	}
	return err
}
