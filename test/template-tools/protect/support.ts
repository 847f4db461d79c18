import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { protect } from '../../../cli/commands/protect/index.ts';
import { parseTemplate } from '../../../core/template/parse.ts';
import { saveDirectory } from '../support.ts';

export { saveDirectory };
export const ROOT = join(__dirname, '../../..');
export const readExample = (path) => readFileSync(join(ROOT, 'examples', path), 'utf8');

export const EXAMPLES = ['cloudformation', 'sam'].flatMap((directory) =>
  readdirSync(join(ROOT, 'examples', directory)).map((name) => `${directory}/${name}`),
);

/** Saves the files in a directory that has the package installed. */
export function saveProject(files) {
  const directory = saveDirectory(files);
  mkdirSync(join(directory, 'node_modules'));
  symlinkSync(ROOT, join(directory, 'node_modules/eni-janitor'), 'junction');
  return directory;
}

export const GIVEN_NETWORK = '{ SubnetIds: [subnet-0aa1], SecurityGroupIds: [sg-0bb2] }';
export const WORKER = `  Worker: { Type: AWS::Lambda::Function, Properties: { VpcConfig: ${GIVEN_NETWORK} } }\n`;

export const listIds = ({ Resources }, type) => Object.keys(Resources).filter((id) => Resources[id].Type === type);
export const listFiles = (directory) => readdirSync(directory, { recursive: true }).sort();

/** Runs `protect`. Every path is relative to `directory`. */
export async function protectInDirectory(
  directory,
  { input = 'template.yaml', output = 'protected.yaml', ...options } = {},
) {
  const file = join(directory, output);
  const settings = options.settings && join(directory, options.settings);
  const { exitCode, document, lines } = await protect(join(directory, input), { ...options, settings, output: file });
  const text = readFileSync(file, 'utf8');
  const printed = lines((_, plain) => plain).join('\n');
  return { ...document, exitCode, printed, directory, file, text, template: parseTemplate(text) };
}

export const protectText = (text, options?) => protectInDirectory(saveDirectory({ 'template.yaml': text }), options);

const FUNCTION = `
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement: [{ Effect: Allow, Action: 'sts:AssumeRole', Principal: { Service: lambda.amazonaws.com } }]
      ManagedPolicyArns:
        - !Sub arn:\${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
  Worker:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: nodejs24.x
      Handler: index.handler
      Code: src
      Role: !GetAtt Role.Arn
      VpcConfig: { SubnetIds: [!Ref Subnet], SecurityGroupIds: [!Ref Group] }
`;

/** A network and a service, each in a template and a directory of its own. */
export const NESTED = {
  'template.yaml': `Resources:
  Network:
    Type: AWS::CloudFormation::Stack
    Properties: { TemplateURL: network/template.yaml }
  Service:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: service/template.yaml
      Parameters:
        Vpc: !GetAtt Network.Outputs.Vpc
        Subnet: !Sub \${Network.Outputs.Subnet}
  Topics:
    Type: AWS::CloudFormation::Stack
    Properties: { TemplateURL: topics.yaml }
`,
  'network/template.yaml': `Resources:
  Vpc: { Type: AWS::EC2::VPC, Properties: { CidrBlock: 10.0.0.0/16 } }
  Subnet: { Type: AWS::EC2::Subnet, Properties: { VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24 } }
Outputs:
  Vpc: { Value: !Ref Vpc }
  Subnet: { Value: !Ref Subnet }
`,
  'service/template.yaml': `Parameters:
  Vpc: { Type: AWS::EC2::VPC::Id }
  Subnet: { Type: AWS::EC2::Subnet::Id }
Resources:
  Group: { Type: AWS::EC2::SecurityGroup, Properties: { VpcId: !Ref Vpc, GroupDescription: Worker } }${FUNCTION}`,
  'service/src/index.js': 'exports.handler = async () => {};',
  'topics.yaml': 'Resources: { Topic: { Type: AWS::SNS::Topic } }',
};

/** The same project, as it is written when the whole directory is uploaded to S3. */
export const NESTED_BY_URL = {
  ...NESTED,
  'template.yaml': `Parameters: { BaseUrl: { Type: String } }\n${NESTED['template.yaml'].replace(/TemplateURL: ([\w/.]+)/g, "TemplateURL: !Sub '$${BaseUrl}/$1'")}`,
  'service/template.yaml': NESTED['service/template.yaml'].replace('Code: src', 'Code: { ZipFile: pass }'),
};
