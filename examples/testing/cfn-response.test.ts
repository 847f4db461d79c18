import { deleteEvent, lambdaContext, mockCfnResponse } from 'eni-janitor/testing';

const mockResponse = mockCfnResponse();
jest.mock('cfn-response', () => mockResponse, { virtual: true });

test("my handler responds to a Delete with the request's PhysicalResourceId", async () => {
  const { handler } = jest.requireActual('./handler.js');
  await handler(deleteEvent({ PhysicalResourceId: 'report-7' }), lambdaContext());

  expect(mockResponse.responses).toMatchObject([{ Status: 'SUCCESS', PhysicalResourceId: 'report-7' }]);
});
