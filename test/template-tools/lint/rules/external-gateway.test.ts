import { buildResource, CLEAR, GATEWAY, listFlaggedIds, NETWORK, toFlagged } from '../../support.ts';

const buildTemplate = (properties, ...attributes) =>
  `Parameters: { VpcId: {}, GatewayId: {} }${NETWORK}${GATEWAY}` +
  buildResource('Other', 'AWS::EC2::VPCGatewayAttachment', properties, ...attributes);

test.each([
  'VpcId: !Ref VpcId, InternetGatewayId: !Ref GatewayId',
  'VpcId: vpc-0aa1, InternetGatewayId: igw-0bb2',
  'VpcId: !ImportValue vpc, VpnGatewayId: !Ref GatewayId',
])('an attachment with %s is reported, unless it is retained', async (properties) => {
  expect(await listFlaggedIds(buildTemplate(properties))).toEqual(toFlagged('Other'));
  expect(await listFlaggedIds(buildTemplate(properties, 'DeletionPolicy: Retain'))).toEqual(CLEAR);
});

test.each(['VpcId: !Ref VpcId, InternetGatewayId: !Ref Gateway', 'VpcId: !Ref Vpc, InternetGatewayId: !Ref GatewayId'])(
  'an attachment with %s, of which the stack creates one, is not reported',
  async (properties) => expect(await listFlaggedIds(buildTemplate(properties))).toEqual(CLEAR),
);
