export const HELP = `Usage: quern COMMAND [options]

  quern sql "from 'a.csv' limit 5"     Runs SQL. A file or a URL in quotes is a table.
  quern run report.spl                 Runs an SPL script, or SQL if the name ends in .sql.
  quern import TABLE SOURCE            Stores a file or a URL as a table.
  quern export TABLE [FILE]            Writes a table, or with --query the rows of SQL in its place.
  quern inspect [TABLE or SOURCE]      Lists the tables, or shows one, or what an import would infer.

In place of SQL, a script or a source, - reads standard input.

For all commands
  --dir FOLDER           The database (default: the current folder)
  --format NAME          table, csv, json or jsonl. export also takes parquet, arrow, qtx and btx,
                         and goes by the file's name if this is left out
  --memory-limit MB      --threads N      --help

For sql, run and export --query
  --param NAME=VALUE     $NAME in SQL, or a variable in SPL. The value is read as JSON if it can be
  --time-zone NAME       For SPL

For reading a source
  --delimiter C          --decimal C      --date-format F     --encoding LABEL    --sheet NAME
  --header, --no-header  --nulls TEXT     --types NAME=TYPE   --bad-lines skip    --empty-rows keep
  --source-format NAME

For import
  --replace              --append         --key COLUMN        --order-by COLUMN   --zone-by EXPR

--param, --nulls, --types, --key and --order-by may be given more than once.
The exit status is 1 if the work failed, 2 if the command was wrong, and 130 if it was interrupted.
`;
