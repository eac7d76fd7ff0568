package main

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	kongcompletion "github.com/jotaen/kong-completion"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server"
)

func newParser(c *cli, options ...kong.Option) *kong.Kong {
	return kong.Must(c, append(options,
		kong.Name("dossier"), kong.Description("Budgeted, entitled and reproducible context for agents."), kong.Vars{"version": server.Version},
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true}), kong.DefaultEnvars("DOSSIER"), kong.PostBuild(finishFlags))...)
}

const modelFlagsNote = "With no server running, it also takes serve's flags for models."

// finishFlags settles the flags of every command, and answers a shell that asks
// for completions.
//
// Only settings of a deployment come from the environment: the global flags, and
// those of serve, wherever else they set up a server. A variable that was left in
// a shell never says what a command does, or to whom.
func finishFlags(k *kong.Kong) error {
	root := k.Model.Node
	serve := root.Children[slices.IndexFunc(root.Children, func(n *kong.Node) bool { return n.Name == "serve" })]
	var finish func(n *kong.Node, shares bool)
	finish = func(n *kong.Node, shares bool) {
		for _, flag := range n.Flags {
			shared := slices.ContainsFunc(serve.Flags, func(f *kong.Flag) bool { return f.Name == flag.Name && f.Help == flag.Help })
			if !shared || flag.Group != nil && flag.Group.Key == newBundle {
				flag.Envs, flag.Tag.Envs = nil, nil
			} else {
				flag.Hidden, shares = true, true // they would bury the command's own
			}
		}
		if shares && n.Leaf() {
			n.Detail = strings.Trim(n.Detail+"\n\n"+modelFlagsNote, "\n")
		}
		for _, child := range n.Children {
			finish(child, shares)
		}
	}
	for _, command := range root.Children {
		if command != serve {
			finish(command, false)
		}
	}
	kongcompletion.Register(k)
	return nil
}

// newBundle is the group of flags that name a migration's target. They are
// spelled like those of serve, which name the bundle that it leaves.
const newBundle = "The new bundle"

// BeforeApply refuses an empty flag or argument, unless its tag says that it clears
// something. It comes from a variable that was not set, and would pass for one not
// given: the admin's key for a user's, or a whole document for a section.
func (*session) BeforeApply(command *kong.Context) error {
	for _, p := range command.Path {
		value := p.Positional
		if p.Flag != nil {
			value = p.Flag.Value
		}
		if value != nil && !value.Tag.Has("clears") && isEmpty(command.Value(p)) {
			return fmt.Errorf("%s is empty", value.ShortSummary())
		}
	}
	return nil
}

func isEmpty(v reflect.Value) bool {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.String:
		return v.Len() == 0
	case reflect.Slice:
		for _, item := range v.Seq2() {
			if isEmpty(item) {
				return true
			}
		}
		return v.Len() == 0
	}
	return false
}

// AfterApply lets --data win over DOSSIER_URL, which would send a command meant
// for a folder to some server.
func (s *session) AfterApply(command *kong.Context) error {
	var given []string
	for _, p := range command.Path {
		if p.Flag == nil {
			continue
		}
		if given = append(given, p.Flag.Name); p.Flag.Hidden {
			s.modelFlags = append(s.modelFlags, "--"+p.Flag.Name)
		}
	}
	if slices.Contains(given, "data") && !slices.Contains(given, "url") {
		s.URL = ""
	}
	return nil
}

type completionCmd struct{ kongcompletion.Completion }

func (*completionCmd) Help() string {
	return `Prints the line to put in the start-up file of bash, zsh or fish.

	dossier completion bash`
}

// preludes have what the library's code for a shell lacks. Its zsh code takes
// compinit for granted, and its fish code turns off the names of files.
var preludes = map[string]string{
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit; }\n",
	"fish": "complete -c dossier -F -n 'not __complete_dossier | string length -q'\n",
}

func (c *completionCmd) Run(command *kong.Context) error {
	if c.Code {
		if _, err := fmt.Fprint(command.Stdout, preludes[c.Shell]); err != nil {
			return err
		}
	}
	return c.Completion.Run(command)
}

// An instant is a flag that holds a date, which means its start in UTC, or an
// RFC 3339 time. Time is nil if the flag was not given.
type instant struct{ Time *time.Time }

func (i *instant) UnmarshalText(text []byte) error {
	t, err := server.ParseInstant(string(text))
	i.Time = &t
	return err
}

// A byteRange is a flag that holds a span. Span is nil if the flag was not given.
type byteRange struct{ Span *corpus.Span }

func (r *byteRange) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	start, err1 := strconv.Atoi(from)
	end, err2 := strconv.Atoi(to)
	if err1 != nil || err2 != nil {
		return fmt.Errorf("%q must be like 120-480", text)
	}
	r.Span = &corpus.Span{Start: start, End: end}
	return nil
}
