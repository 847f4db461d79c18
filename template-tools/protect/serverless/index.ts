// `plugins: [eni-janitor/serverless]`
import { copyFileSync, existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HANDLER_ZIP, isUsageError } from '../template.ts';
import type { Template } from '../template.ts';

const SHIPPED_ZIP = join(import.meta.dirname, '..', 'templates', 'handler.zip');

export default class EniJanitorPlugin {
  readonly hooks = {
    // The last hook before the template is saved, so that it includes `resources` and other plugins' additions.
    'before:aws:package:finalize:saveServiceState': (): Promise<void> => this.protect(),
    'after:aws:deploy:deploy:uploadArtifacts': (): Promise<void> => this.upload(),
  };
  private readonly serverless: Serverless;
  private readonly utilities: Utilities;

  constructor(serverless: Serverless, _options: unknown, utilities: Utilities) {
    this.serverless = serverless;
    this.utilities = utilities;
  }

  /** In the artifact directory, where `package --package` and the framework's change detection find it. */
  private get artifact(): string {
    return join(this.serverless.serviceDir, '.serverless', HANDLER_ZIP);
  }

  private async protect(): Promise<void> {
    // Loading the CDK eagerly would slow down every other command.
    const { protectTemplate } = await import('../construct.ts');
    const { custom, provider, package: artifacts } = this.serverless.service;
    const template = provider.compiledCloudFormationTemplate;
    const code = {
      S3Bucket: artifacts.deploymentBucket ?? { Ref: 'ServerlessDeploymentBucket' },
      S3Key: `${artifacts.artifactDirectoryName}/${HANDLER_ZIP}`,
    };
    const permissionsBoundary = provider.iam?.role?.permissionsBoundary;
    const settings = { settings: custom?.eniJanitor, settingsPath: 'custom.eniJanitor' };
    try {
      const warnings = protectTemplate({
        tree: { template },
        code,
        permissionsBoundary,
        tags: provider.tags,
        ...settings,
      });
      for (const { logicalId = 'the service', text } of warnings)
        this.utilities.log.warning(`eni-janitor: ${logicalId}: ${text}`);
    } catch (error) {
      // The framework prints its own error class without a stack trace.
      throw isUsageError(error) ? new this.serverless.classes.Error(error.message, 'ENI_JANITOR_SETTINGS') : error;
    }
    if (!JSON.stringify(template.Resources).includes(code.S3Key)) return;
    mkdirSync(dirname(this.artifact), { recursive: true });
    copyFileSync(SHIPPED_ZIP, this.artifact);
  }

  private async upload(): Promise<void> {
    const { service, pluginManager, classes } = this.serverless;
    if (service.provider.shouldNotDeploy || !existsSync(this.artifact)) return;
    const deployer = pluginManager.plugins.find((plugin) => 'uploadArtifacts' in plugin && 'uploadZipFile' in plugin);
    if (!deployer) {
      const message =
        'EniJanitor: this version of the framework has no way to upload the handler. Set custom.eniJanitor.serviceToken to a shared provider.';
      throw new classes.Error(message, 'ENI_JANITOR_UPLOAD');
    }
    const s3KeyDirname = service.package.artifactDirectoryName;
    await (deployer as Uploader).uploadZipFile({ filename: this.artifact, s3KeyDirname });
  }
}

// The interfaces below are the parts of the Serverless Framework that the plugin uses. It publishes no types.

/** The framework's deploy plugin, which knows the deployment bucket and its encryption settings. */
export interface Uploader {
  uploadZipFile(file: { filename: string; s3KeyDirname: string }): Promise<unknown>;
}

export interface Serverless {
  readonly serviceDir: string;
  readonly service: {
    readonly custom?: { readonly eniJanitor?: unknown };
    readonly package: { readonly deploymentBucket?: string; readonly artifactDirectoryName: string };
    readonly provider: {
      readonly compiledCloudFormationTemplate: Template;
      readonly shouldNotDeploy?: boolean;
      readonly tags?: Record<string, string>;
      readonly iam?: { readonly role?: { readonly permissionsBoundary?: unknown } };
    };
  };
  readonly classes: { readonly Error: new (message: string, code: string) => Error };
  readonly pluginManager: { readonly plugins: object[] };
}

export interface Utilities {
  readonly log: { warning(message: string): void };
}
