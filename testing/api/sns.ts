// SNS Publish, for standard topics. Accepted messages are recorded in `journal.notifications`.
import { randomUUID } from 'node:crypto';
import { AwsError } from '../account/errors.ts';
import { AWS_QUERY } from './protocols/query.ts';
import type { Call, Service } from './service.ts';

const MAX_MESSAGE_BYTES = 262_144;
/** Fewer than 100 characters, with no line break or other control character. */
const SUBJECT = /^\P{Cc}{1,99}$/u;
const KMS_ACTIONS = ['kms:GenerateDataKey', 'kms:Decrypt'];

const createParameterError = (detail: string): AwsError =>
  new AwsError('InvalidParameter', `Invalid parameter: ${detail}`);

function Publish(call: Call<{ TopicArn?: string; Subject?: string; Message?: string }>): object {
  const { clock, journal, topics } = call.account;
  const { TopicArn: topicArn = '', Subject: subject, Message: message } = call.input;
  const [, , service, region, accountId] = topicArn.split(':');
  // A client must call the topic's Region.
  if (service !== 'sns' || region !== call.region) throw createParameterError('TopicArn');
  call.authorize({ arn: topicArn, keys: { 'aws:resourceaccount': accountId } });
  const topic = topics.get(topicArn);
  if (!topic) throw new AwsError('NotFound', 'Topic does not exist', 404);
  if (!message) throw createParameterError('Empty message');
  if (Buffer.byteLength(message) > MAX_MESSAGE_BYTES) throw createParameterError('Message too long');
  if (subject !== undefined && !SUBJECT.test(subject)) throw createParameterError('Subject');

  const { kmsKeyArn: arn } = topic;
  const keys = { 'kms:viaservice': `sns.${region}.amazonaws.com`, 'kms:encryptioncontext:aws:sns:topicarn': topicArn };
  const deniedAction = arn && KMS_ACTIONS.find((action) => !call.isAllowed({ arn, keys }, action));
  if (deniedAction) {
    journal.denials.push(`${deniedAction} on ${arn}`);
    throw new AwsError('KMSAccessDenied', `You are not authorized to perform: ${deniedAction}`);
  }
  journal.notifications.push({ at: clock.now, topicArn, subject, message });
  return { MessageId: randomUUID() };
}

export const SNS_SERVICE: Service = { name: 'sns', protocol: AWS_QUERY, actions: { Publish } };
