"""One file for each format of other people's logs. Each turns a file into `Reading`s."""
