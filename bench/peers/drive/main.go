// Drive is the part of the comparison with peers that is written in Go: the load
// generator, and the measurements of dossier that need it in process.
//
// It takes the name of a job, reads the job as JSON, and prints the result as JSON.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
)

var jobs = map[string]func(context.Context) error{
	"load": job(load), "embed": job(embedCorpus), "build": job(build), "search": job(search),
}

func job[In, Out any](run func(context.Context, In) (Out, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		var in In
		decoder := json.NewDecoder(os.Stdin)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil {
			return err
		}
		out, err := run(ctx, in)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(out)
	}
}

func main() {
	if len(os.Args) != 2 || jobs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: drive load|embed|build|search < JOB; `make bench` runs it")
		os.Exit(2)
	}
	if err := jobs[os.Args[1]](context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "drive:", err)
		os.Exit(1)
	}
}
