package chunk_test

import (
	"fmt"
	"strings"

	"github.com/dossier/dossier/chunk"
)

func ExampleSplit() {
	text := "# Pay\n\nSalaries are paid monthly.\n\n## Bands\n\nThere are five.\n"
	words := func(s string) int { return len(strings.Fields(s)) }
	for _, p := range chunk.Split("Handbook", text, chunk.Options{Count: words, MaxTokens: 64}) {
		fmt.Printf("%v %q\n", p.Span, p.Input)
	}
	// Output:
	// {7 33} "Handbook\nPay\nSalaries are paid monthly."
	// {45 60} "Handbook\nPay > Bands\nThere are five."
}
