// Preloaded into the CLI: its standard output reports a color terminal with COLUMNS columns.
Object.assign(process.stdout, { isTTY: true, columns: Number(process.env.COLUMNS), hasColors: () => true });
