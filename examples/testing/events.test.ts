import { createEvent, deleteEvent, updateEvent } from 'eni-janitor/testing';
import type { CustomResourceEvent } from 'eni-janitor/testing';

// Replace this with your handler for the CDK's provider framework.
const onEvent = (event: CustomResourceEvent) => ({
  PhysicalResourceId: event.RequestType === 'Create' ? event.ResourceProperties.Name : event.PhysicalResourceId,
});

test("my resource's PhysicalResourceId does not change when it is renamed", () => {
  expect(onEvent(createEvent({ ResourceProperties: { Name: 'a' } }))).toEqual({ PhysicalResourceId: 'a' });

  const renamed = { PhysicalResourceId: 'a', ResourceProperties: { Name: 'b' } };
  expect(onEvent(updateEvent(renamed))).toEqual({ PhysicalResourceId: 'a' });
  expect(onEvent(deleteEvent(renamed))).toEqual({ PhysicalResourceId: 'a' });
});
