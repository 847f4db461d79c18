// The ECS calls that explain a service that does not stabilize.
import { DescribeServicesCommand, DescribeTasksCommand, ECSClient, ListTasksCommand } from '@aws-sdk/client-ecs';
import type { Task } from '@aws-sdk/client-ecs';
import { buildClientConfig, wrapSdkErrors } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';

export interface ServiceName {
  readonly cluster: string;
  readonly service: string;
}

export interface EcsDeployment {
  readonly id: string;
  readonly state?: string;
  readonly desiredCount: number;
  readonly runningCount: number;
  readonly failedTaskCount: number;
}

export interface EcsApi {
  readonly getPrimaryDeployment: (name: ServiceName) => Promise<EcsDeployment | undefined>;
  /** Returns the stop reasons of the deployment's recent tasks, newest first. */
  readonly listStopReasons: (name: ServiceName, deploymentId: string) => Promise<string[]>;
}

function formatStopReason({ stoppedReason = 'no reason given', containers = [] }: Task): string {
  const details = containers.flatMap(({ name, reason, exitCode }) =>
    reason || exitCode ? `${name}: ${reason ?? `exit code ${exitCode}`}` : [],
  );
  return details.length > 0 ? `${stoppedReason} (${details.join('; ')})` : stoppedReason;
}

export function createEcsApi(connection: Connection): EcsApi {
  const client = new ECSClient(buildClientConfig(connection));
  return {
    async getPrimaryDeployment({ cluster, service }) {
      const command = new DescribeServicesCommand({ cluster, services: [service] });
      const { services } = await wrapSdkErrors('ecs:DescribeServices', () => client.send(command));
      const primary = services?.[0]?.deployments?.find(({ status }) => status === 'PRIMARY');
      if (!primary) return undefined;
      const { id = '', rolloutState: state, desiredCount = 0, runningCount = 0, failedTasks = 0 } = primary;
      return { id, state, desiredCount: desiredCount, runningCount: runningCount, failedTaskCount: failedTasks };
    },
    async listStopReasons({ cluster, service }, deploymentId) {
      // One page has 100 tasks, which is the limit of DescribeTasks.
      const listCommand = new ListTasksCommand({ cluster, serviceName: service, desiredStatus: 'STOPPED' });
      const { taskArns = [] } = await wrapSdkErrors('ecs:ListTasks', () => client.send(listCommand));
      if (taskArns.length === 0) return [];
      const describeCommand = new DescribeTasksCommand({ cluster, tasks: taskArns });
      const { tasks = [] } = await wrapSdkErrors('ecs:DescribeTasks', () => client.send(describeCommand));
      return tasks
        .filter(({ startedBy = deploymentId }) => startedBy === deploymentId)
        .sort((left, right) => Number(right.stoppedAt ?? 0) - Number(left.stoppedAt ?? 0))
        .map(formatStopReason);
    },
  };
}
