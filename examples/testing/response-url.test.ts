import { captureResponse, createEvent } from 'eni-janitor/testing';
import type { CustomResourceEvent } from 'eni-janitor/testing';

// Replace this with your handler, which sends its response without cfn-response.
async function handler({ ResponseURL, StackId, RequestId, LogicalResourceId }: CustomResourceEvent) {
  const response = { Status: 'SUCCESS', PhysicalResourceId: 'report-7', StackId, RequestId, LogicalResourceId };
  await fetch(ResponseURL, { method: 'PUT', body: Buffer.from(JSON.stringify(response)) });
}

test('my handler sends a response that CloudFormation would accept', async () => {
  expect(await captureResponse(handler, createEvent())).toMatchObject({ Status: 'SUCCESS' });
});
