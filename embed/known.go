package embed

import (
	"path/filepath"
	"regexp"

	"github.com/dossier/dossier/embed/hub"
)

// Digests of the reference weights of known models.
const (
	miniLMWeights  = "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"
	msMarcoWeights = "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae"
	e5SmallWeights = "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1"
)

// pins fix the default models, so that every installation has the same ones.
var pins = map[string]hub.Pin{
	DefaultModel: {Commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", Digests: map[string]string{
		"model.safetensors":         miniLMWeights,
		"config.json":               "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
		"tokenizer.json":            "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
		"modules.json":              "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf",
		"sentence_bert_config.json": "fc1993fde0a95c24ec6c022539d41cf6e2f7c9721e5415d6fb6897472a9cd4b7",
		"1_Pooling/config.json":     "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23",
	}},
	DefaultReranker: {Commit: "233902d25c440f23af6f7d6e94d2946bac0bee0a", Digests: map[string]string{
		"model.safetensors":     msMarcoWeights,
		"config.json":           "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc",
		"tokenizer.json":        "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
		"tokenizer_config.json": "a5c2e5a7b1a29a0702cd28c08a399b5ecc110c263009d17f7e3b415f25905fd8",
	}},
}

// goodInInt8 lists the weights that int8 was measured to cost at most 0.005
// nDCG@10. Other models run in fp32 unless told otherwise.
var goodInInt8 = []string{miniLMWeights, msMarcoWeights}

var e5Name = regexp.MustCompile(`^(multilingual-)?e5-(small|base|large)(-v2)?$`)

// cardPrefixes returns the prefixes of the E5 family, which was trained with
// them but states them only in the prose of its model cards.
func cardPrefixes(name, weights string) (query, passage string) {
	if weights == e5SmallWeights || e5Name.MatchString(filepath.Base(name)) {
		return "query: ", "passage: "
	}
	return "", ""
}
