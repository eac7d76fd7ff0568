package main

// The help of commands that need only an example.

func (*sourceListCmd) Help() string { return `	dossier source list --json` }

func (*manifestListCmd) Help() string {
	return `	dossier manifest list --principal user:alice --document hr/pay.md --from 2026-03-01`
}

func (*manifestShowCmd) Help() string { return `	dossier manifest show 42-9f3c1a7be2d04c6a81f5` }

func (*manifestDiffCmd) Help() string { return `	dossier manifest diff 42-9f3c1a7be2d04c6a81f5` }

func (*manifestExplainCmd) Help() string {
	return `	dossier manifest explain 42-9f3c1a7be2d04c6a81f5 hr/leave.md`
}

func (*manifestExportCmd) Help() string {
	return `	dossier manifest export 42-9f3c1a7be2d04c6a81f5 -o evidence.json`
}

func (*checkpointCmd) Help() string { return `	dossier audit checkpoint > monday.txt` }

func (*publicKeyCmd) Help() string { return `	dossier audit key > log.pub` }

func (*refusalsCmd) Help() string {
	return `	dossier audit refusals --agent user:helpdesk --from 2026-03-01`
}

func (*readsCmd) Help() string { return `	dossier audit reads --principal user:auditor` }

func (*holdListCmd) Help() string { return `	dossier hold list --json` }

func (*holdPlaceCmd) Help() string {
	return `	dossier hold place --document hr/pay.md --reason "Case 17"`
}

func (*holdReleaseCmd) Help() string {
	return `Give the id that "hold list" shows.

	dossier hold release ID`
}

func (*retentionShowCmd) Help() string { return `	dossier retention show` }

func (*retentionSetCmd) Help() string { return `	dossier retention set 7y` }

func (*retentionRunCmd) Help() string { return `	dossier retention run` }
