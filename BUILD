# The root package. The programs are in //server and //client/cli.
