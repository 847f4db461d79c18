// HTTP agents that use the same proxy and CA bundle as the AWS CLI.
import { readFile } from 'node:fs/promises';
import { Agent as HttpAgent } from 'node:http';
import type { ProxyEnv } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { loadConfig } from '@smithy/core/config';
import type { HttpAgents } from '../../core/aws/client.ts';
import { getErrorMessage, UsageError } from '../errors.ts';

async function readCaBundle(profile: string | undefined): Promise<string | undefined> {
  const path = await loadConfig<string | undefined>(
    {
      environmentVariableSelector: (env) => env.AWS_CA_BUNDLE || undefined,
      configFileSelector: (settings) => settings.ca_bundle,
      default: undefined,
    },
    { profile },
  )();
  if (!path) return undefined;
  const bundle = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new UsageError(`The certificates in AWS_CA_BUNDLE or ca_bundle cannot be read: ${getErrorMessage(error)}.`);
  });
  // Node would treat any other content as an empty list, and then trust no server.
  if (!bundle.includes('CERTIFICATE-----')) throw new UsageError(`The CA bundle ${path} holds no PEM certificate.`);
  return bundle;
}

/** Reads the proxy variables, and rewrites the two forms that the AWS CLI accepts and Node does not. */
function readProxyEnv(): ProxyEnv {
  const readVariable = (name: string): string => process.env[name.toLowerCase()] || process.env[name] || '';
  function readProxyUrl(name: string): string {
    const value = readVariable(name);
    // Node would ignore `host:3128`, and connect directly.
    const url = value === '' || value.includes('://') ? value : `http://${value}`;
    // The message omits the value, which may contain a password.
    if (url !== '' && !/^https?:$/.test(URL.parse(url)?.protocol ?? ''))
      throw new UsageError(`${name} is not an http:// or https:// URL.`);
    return url && new URL(url).href;
  }
  // In the AWS CLI, `example.com` and `.example.com` each match the domain and its subdomains. Node needs both.
  const noProxy = readVariable('NO_PROXY')
    .split(/[,\s]+/)
    .map((host) => host.replace(/^\.?(\w.*)/, '$1,.$1'));
  return { HTTP_PROXY: readProxyUrl('HTTP_PROXY'), HTTPS_PROXY: readProxyUrl('HTTPS_PROXY'), NO_PROXY: noProxy.join() };
}

export async function createHttpAgents(profile: string | undefined): Promise<HttpAgents> {
  const options = { keepAlive: true, proxyEnv: readProxyEnv(), ca: await readCaBundle(profile) };
  return { httpAgent: new HttpAgent(options), httpsAgent: new HttpsAgent(options) };
}
