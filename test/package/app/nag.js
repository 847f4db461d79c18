// Synthesizes an app under all of cdk-nag's packs, and prints the resources that they flag.
// Usage: node nag.js cdk-nag-2 | cdk-nag-3
const { App, Aspects, NestedStack, Stack, aws_ec2: ec2, aws_sqs: sqs } = require('aws-cdk-lib');
const { EniJanitor, EniJanitorProvider, EniJanitorSafetyNet, Leftover } = require('eni-janitor');

const nag = require(process.argv[2]);
const packs = Object.keys(nag).flatMap((name) => (name.endsWith('Checks') ? new nag[name]() : []));
const isAspect = 'visit' in packs[0];

const app = new App({ outdir: `${process.argv[2]}.out`, builtinCloudFormationValidation: false });
if (isAspect) for (const pack of packs) Aspects.of(app).add(pack);

const byHand = new Stack(app, 'ByHand');
const vpc = ec2.Vpc.fromVpcAttributes(byHand, 'Vpc', { vpcId: 'vpc-0aa1', availabilityZones: ['a'] });
new EniJanitor(byHand, vpc, { alsoRemove: Object.values(Leftover) });

const automatic = new Stack(app, 'Automatic');
new ec2.CfnSubnet(automatic, 'Subnet', { vpcId: 'vpc-0aa1' });
const nested = new NestedStack(automatic, 'Nested');
new ec2.CfnSubnet(nested, 'Subnet', { vpcId: nested.stackName });
EniJanitor.protect(automatic);

const platform = new Stack(app, 'Platform');
new EniJanitorProvider(platform, 'Provider');
new EniJanitorSafetyNet(platform, 'Net', { retryStacks: 'pr-*' });
// A control: this resource is flagged only if the packs run.
new sqs.CfnQueue(platform, 'CarelessQueue');

const { stacks } = app.synth();
const flagged = isAspect
  ? stacks.flatMap(({ messages }) => messages.filter(({ level }) => level !== 'info').map(({ id }) => id.slice(1)))
  : packs
      .flatMap((pack) => pack.validateScope(app).violations)
      .flatMap(({ violatingResources }) => violatingResources.map(({ constructPath }) => constructPath));
const janitors = app.node.findAll().filter(({ cfnResourceType }) => cfnResourceType === 'Custom::EniJanitor');
console.log(JSON.stringify({ flagged: [...new Set(flagged)], janitors: janitors.length }));
