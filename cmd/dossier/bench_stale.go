package main

type benchStaleCommands struct{}
