package main

type benchQualityCommands struct{}
