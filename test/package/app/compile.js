// Compiles the app as tsc would, but checks only eni-janitor's installed declarations, because the CDK's are slow.
const ts = require('typescript');

const { options, fileNames, errors } = ts.parseJsonConfigFileContent(require('./tsconfig.json'), ts.sys, __dirname);
const program = ts.createProgram(fileNames, options);
const ownFiles = program
  .getSourceFiles()
  .filter(({ fileName }) => !/\/node_modules\/(?!eni-janitor\/|\.pnpm\/)/.test(fileName));
const problems = [...errors, ...ownFiles.flatMap((file) => ts.getPreEmitDiagnostics(program, file))];

console.log(ts.formatDiagnostics(problems, ts.createCompilerHost(options)));
process.exitCode = problems.length > 0 ? 1 : 0;
program.emit();
