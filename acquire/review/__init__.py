"""Looking at evidence, offline: the ledger, verification, the floor, plots and exports."""
