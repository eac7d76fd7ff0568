#!/bin/sh
# Writes a document, gets a context, and asks whether it is still current.
#
#	DOSSIER_KEY=$(cat data/admin.key) sh examples/context.sh
set -eu

call() {
	route=$1
	shift
	curl --silent --show-error --fail-with-body "${DOSSIER_URL:-http://127.0.0.1:7700}$route" -H "Authorization: Bearer $DOSSIER_KEY" "$@"
}

call /documents -d '{"documents": [{"id": "bikes.md", "text": "Bicycles go in the cage on level -1.", "access": {"allow": ["everyone"]}}]}'

reply=$(call /context -d '{"query": "where can I park my bicycle?", "budget": 200}')
printf '%s\n' "$reply"

manifest=$(printf '%s' "$reply" | sed 's/.*"manifest":"\([^"]*\)".*/\1/')
call "/manifests/$manifest/changes"
