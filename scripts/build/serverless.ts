import { bundle } from './bundle.ts';

/** Builds eni-janitor/serverless. */
export async function buildServerlessPlugin(): Promise<void> {
  await bundle({
    entryPoints: ['template-tools/protect/serverless/index.ts'],
    outfile: 'dist/serverless/index.js',
    external: ['aws-cdk-lib', 'constructs'],
    // Older Serverless Framework versions expect `module.exports` to be the class.
    footer: { js: 'module.exports = module.exports.default;' },
  });
}
