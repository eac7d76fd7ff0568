package main

type migrateCommands struct{}
