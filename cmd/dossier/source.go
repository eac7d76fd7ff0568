package main

import "github.com/dossier/dossier/server"

type freshnessCommands struct{}

func freshnessRows(server.FreshnessStatus, func(...any)) {}
