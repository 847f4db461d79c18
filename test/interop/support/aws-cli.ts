import { findProgram, runProgram, withTempDirectory } from '../../../scripts/bench/programs.ts';
import { listen } from '../../../testing/api/loopback.ts';
import { buildLoopbackEnvironment } from '../../../testing/runtime/environment.ts';

/** Runs the real AWS CLI against a loopback server and returns the requests that the server received. */
export async function runAwsCli(args, respond, cwd = undefined) {
  const program = findProgram('aws');
  const requests = [];
  const server = await listen((request) => {
    requests.push(request);
    return respond(request);
  });
  const env = {
    ...buildLoopbackEnvironment(server.url, 'eu-west-1', 'dummy'),
    // Some operations would add a prefix to the endpoint's host name.
    AWS_DISABLE_HOST_PREFIX_INJECTION: 'true',
    AWS_MAX_ATTEMPTS: '1',
    // If the AWS CLI ignores the endpoint, the request is still sent to the test server.
    HTTPS_PROXY: server.url,
  };
  // For a few services, such as EMR, version 1 ignores AWS_ENDPOINT_URL and obeys only this option.
  const argv = ['--endpoint-url', server.url, ...args];
  try {
    const result = await withTempDirectory((HOME) => runProgram(program, argv, { env: { ...env, HOME }, cwd }));
    return { ...result, requests };
  } finally {
    server.close();
  }
}
