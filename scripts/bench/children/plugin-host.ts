// Replaces the Serverless Framework at the start of `remove`. Arguments: the plugin's file and a function name.
import { createRequire } from 'node:module';

interface Plugin {
  readonly ec2: { readonly endpoint: { readonly hostname: string } };
  readonly hooks: { 'before:remove:remove'(): void };
}

const [pluginFile = '', name] = process.argv.slice(2);
const load = createRequire(pluginFile);

// The plugin's SDK ignores AWS_ENDPOINT_URL, and would call AWS itself.
const sdk = load('aws-sdk') as { config: { update(settings: object): void } };
sdk.config.update({ ec2: { endpoint: process.env.AWS_ENDPOINT_URL } });

const plugin = new (load(pluginFile) as new (serverless: object) => Plugin)({
  cli: { log: console.log },
  service: { provider: { region: process.env.AWS_REGION }, functions: { only: { name } } },
});
const { hostname } = plugin.ec2.endpoint;
if (hostname !== '127.0.0.1') throw new Error(`The plugin would call ${hostname}, which is not the simulator.`);
plugin.hooks['before:remove:remove']();
