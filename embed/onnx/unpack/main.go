// Command unpack puts the pinned ONNX Runtime and its notices in a folder, for
// the Makefile to package.
package main

import (
	"context"
	"log"
	"os"

	"github.com/dossier/dossier/embed/onnx"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: unpack DIR")
	}
	if err := onnx.Unpack(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
