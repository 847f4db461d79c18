import assert from 'node:assert';
import { test } from 'node:test';
import { deleteEvent, lambdaContext, mockCfnResponse } from 'eni-janitor/testing';

test("my handler responds to a Delete with the request's PhysicalResourceId", async () => {
  const mockResponse = mockCfnResponse();
  mockResponse.install();
  const { handler } = await import('./handler.js');
  await handler(deleteEvent({ PhysicalResourceId: 'report-7' }), lambdaContext());

  assert.partialDeepStrictEqual(mockResponse.responses, [{ Status: 'SUCCESS', PhysicalResourceId: 'report-7' }]);
});
