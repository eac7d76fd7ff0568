package main

type auditCommands struct{}
