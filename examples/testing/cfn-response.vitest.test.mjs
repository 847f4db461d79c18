import { deleteEvent, lambdaContext, mockCfnResponse } from 'eni-janitor/testing';
import { expect, test } from 'vitest';

test("my handler responds to a Delete with the request's PhysicalResourceId", async () => {
  const mockResponse = mockCfnResponse();
  mockResponse.install();
  const { handler } = await import('./handler.js');
  await handler(deleteEvent({ PhysicalResourceId: 'report-7' }), lambdaContext());

  expect(mockResponse.responses).toMatchObject([{ Status: 'SUCCESS', PhysicalResourceId: 'report-7' }]);
});
