import { cidrBlockRace } from './cidr-block-race.ts';
import { customResourcePolicy } from './custom-resource-policy.ts';
import { customResourceRoute } from './custom-resource-route.ts';
import { externalGateway } from './external-gateway.ts';
import { gatewayRace } from './gateway-race.ts';
import { mountedVolume } from './mounted-volume.ts';
import { noCircuitBreaker } from './no-circuit-breaker.ts';
import { noJanitor } from './no-janitor.ts';
import { noServiceTimeout } from './no-service-timeout.ts';
import { retainedInNetwork } from './retained-in-network.ts';
import type { Rule } from './rule.ts';

export const RULES: readonly Rule[] = [
  noJanitor,
  retainedInNetwork,
  gatewayRace,
  externalGateway,
  cidrBlockRace,
  mountedVolume,
  customResourceRoute,
  customResourcePolicy,
  noCircuitBreaker,
  noServiceTimeout,
];

/** Returns a finding's reason followed by its rule's explanation. */
export const formatFullReason = ({ rule, reason }: { rule: string; reason: string }): string =>
  `${reason} ${RULES.find(({ name }) => name === rule)?.explanation}`.trim();
