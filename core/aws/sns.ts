import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import type { Notification } from '../model/ports.ts';
import { buildClientConfig, wrapSdkErrors } from './client.ts';
import type { Connection } from './client.ts';

/** The topic may be in another Region, whose endpoint must then be called. */
export function createPublisher(
  connection: Connection,
  TopicArn: string,
): (notification: Notification) => Promise<void> {
  const client = new SNSClient(buildClientConfig({ ...connection, region: TopicArn.split(':')[3] }));
  return async ({ subject: Subject, message: Message }) => {
    await wrapSdkErrors('sns:Publish', () => client.send(new PublishCommand({ TopicArn, Subject, Message })));
  };
}
