export const DEFAULT_ACCOUNT = '111122223333';
export const DEFAULT_REGION = 'us-east-1';

const ID_DIGITS = 14;

/** An account's ID and Region, and the generator of its resource IDs and ARNs. */
export class Names {
  readonly account: string;
  readonly region: string;
  private serial: number;

  constructor(account = DEFAULT_ACCOUNT, region = DEFAULT_REGION, serial = 0) {
    this.account = account;
    this.region = region;
    this.serial = serial;
  }

  get partition(): string {
    if (this.region.startsWith('cn-')) return 'aws-cn';
    return this.region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
  }

  /** IDs sort in the order of their creation. */
  generateId(prefix: string): string {
    this.serial += 1;
    return `${prefix}-0e5${this.serial.toString(16).padStart(ID_DIGITS, '0')}`;
  }

  /** Returns the suffix that CloudFormation appends to a generated name. */
  generateSuffix(): string {
    return this.generateId('').slice(-6).toUpperCase();
  }

  buildArn(service: string, resource: string, account = this.account): string {
    return `arn:${this.partition}:${service}:${service === 'iam' ? '' : this.region}:${account}:${resource}`;
  }
}
