// The AWS APIs that the commands use, in one Region.
import {
  createCloudFormationApi,
  createCloudFormationClient,
  createStackControlApi,
} from '../../core/aws/cloudformation.ts';
import { createEc2Api } from '../../core/aws/ec2.ts';
import { createLambdaApi } from '../../core/aws/lambda.ts';
import { systemClock } from '../../core/util/system-clock.ts';
import type { NetworkApi, StackApi, StackControl } from '../../core/model/ports.ts';
import type { AwsEnvironment } from '../../core/model/scope.ts';
import { createEcsApi } from './ecs.ts';
import type { EcsApi } from './ecs.ts';
import { createFunctionApi } from './lambda.ts';
import type { FunctionApi } from './lambda.ts';
import { createLoadBalancerSubnetLookup } from './load-balancers.ts';
import { createLiveStateApi } from './live-state.ts';
import type { LiveStateApi } from './live-state.ts';
import { createScalingApi } from './auto-scaling.ts';
import type { ScalingApi } from './auto-scaling.ts';
import type { Authentication } from './authentication.ts';
import { createStackDetailsApi } from './stacks.ts';
import type { StackDetailsApi } from './stacks.ts';
import { createVpcApi } from './ec2.ts';
import type { VpcApi } from './ec2.ts';
import { createVpcComponentApi } from './vpc-components.ts';
import type { VpcComponentApi } from './vpc-components.ts';

export interface Session {
  readonly env: AwsEnvironment;
  readonly profile?: string;
  readonly network: NetworkApi;
  readonly stacks: StackApi & StackControl & StackDetailsApi;
  readonly vpcs: VpcApi;
  readonly vpcComponents: VpcComponentApi;
  readonly liveState: LiveStateApi;
  readonly functions: FunctionApi;
  readonly ecs: EcsApi;
  readonly scaling: ScalingApi;
}

export function openSession(authentication: Authentication, region = authentication.env.region): Session {
  const connection = { ...authentication.connection, region };
  const cloudFormation = createCloudFormationClient(connection, systemClock);
  const liveState = createLiveStateApi(connection);
  const scaling = createScalingApi(connection);
  return {
    env: { ...authentication.env, region },
    profile: authentication.profile,
    network: {
      ...createEc2Api(connection, systemClock),
      getFunctionPage: createLambdaApi(connection, systemClock).getFunctionPage,
      getLoadBalancerSubnets: createLoadBalancerSubnetLookup(connection),
      getScalingGroupSubnets: scaling.getSubnets,
      getNatGatewayStates: liveState.getNatGatewayStates,
    },
    stacks: {
      ...createCloudFormationApi(cloudFormation),
      ...createStackControlApi(cloudFormation),
      ...createStackDetailsApi(cloudFormation),
    },
    vpcs: createVpcApi(connection),
    vpcComponents: createVpcComponentApi(connection),
    liveState,
    functions: createFunctionApi(connection),
    ecs: createEcsApi(connection),
    scaling,
  };
}
