package dev.slotrun.app;

import dev.slotrun.RunnerException;
import dev.slotrun.app.artifact.ArtifactCommand;
import dev.slotrun.app.artifact.Replies;
import dev.slotrun.app.cli.DoctorCommand;
import dev.slotrun.app.cli.ExitCodes;
import dev.slotrun.app.cli.RunCommand;
import dev.slotrun.app.cli.ServeCommand;
import dev.slotrun.app.cluster.WorkerCommand;
import dev.slotrun.app.e2b.E2bKeyCommand;
import dev.slotrun.app.mcp.McpCommand;
import dev.slotrun.app.relay.GuidanceCommand;
import dev.slotrun.app.relay.RelayCommand;
import dev.slotrun.app.tenants.Callers;
import dev.slotrun.app.tenants.KeyCommand;
import dev.slotrun.app.tenants.QuotaCommand;
import dev.slotrun.app.tenants.SecretCommand;
import dev.slotrun.app.tenants.UsageCommand;
import dev.slotrun.app.upkeep.BackupCommand;
import dev.slotrun.app.upkeep.GcCommand;
import dev.slotrun.app.upkeep.RestoreCommand;
import dev.slotrun.app.upkeep.UserCommand;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Posix;
import dev.slotrun.http.HttpError;
import dev.slotrun.models.Models;
import dev.slotrun.relay.RelayException;
import dev.slotrun.tenants.TenantException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.UnmatchedArgumentException;

/** The {@code slotrun} command. */
public final class Main {
    private Main() {}

    private static Map<String, Supplier<Object>> subcommands() {
        Map<String, Supplier<Object>> all = new LinkedHashMap<>();
        all.put("run", RunCommand::new);
        all.put("serve", ServeCommand::new);
        all.put("mcp", McpCommand::new);
        all.put("worker", WorkerCommand::new);
        all.put("launcher", () -> summary("Starts commands as root, for a service that has no root."));
        all.put("template", () -> summary("Makes, lists and deletes the templates of E2B sandboxes."));
        all.put("e2b-key", E2bKeyCommand::new);
        all.put("doctor", DoctorCommand::new);
        all.put("relay", RelayCommand::new);
        all.put("guidance", GuidanceCommand::new);
        all.put("artifact", ArtifactCommand::new);
        all.put("key", KeyCommand::new);
        all.put("secret", SecretCommand::new);
        all.put("quota", QuotaCommand::new);
        all.put("usage", UsageCommand::new);
        all.put("user", UserCommand::new);
        all.put("gc", GcCommand::new);
        all.put("backup", BackupCommand::new);
        all.put("restore", RestoreCommand::new);

        return all;
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.setProperty("java.util.logging.SimpleFormatter.format", "slotrun: %5$s%n");
        Models.configureJdkClient();
        Thread natives = Thread.ofPlatform().start(willRunSteps(arguments) ? Posix::load : () -> {});
        int code = execute(arguments);
        // It unpacks a library into the temp folder, and removes that once it is loaded.
        natives.join();
        System.exit(code);
    }

    /** Loading jnr-posix takes as long as reading the command line, so the two are done side by side. */
    private static boolean willRunSteps(String... arguments) {
        List<String> words = List.of(arguments);
        return words.size() > 1
                && List.of("run", "serve", "mcp", "worker")
                        .contains(words.get(words.getFirst().equals("relay") ? 1 : 0))
                && Collections.disjoint(words, List.of("-h", "--help"))
                && "Linux".equals(System.getProperty("os.name"));
    }

    static int execute(String... arguments) {
        // Converters for java.sql and java.time cost start-up time, and no option has those types.
        System.setProperty("picocli.converters.excludes", "java.sql.*,java.time.*");
        // Its search for Groovy would open every jar.
        System.setProperty("picocli.disable.closures", "true");
        CommandSpec spec = CommandSpec.create()
                .name("slotrun")
                .version("slotrun " + Objects.toString(Main.class.getPackage().getImplementationVersion(), "dev"))
                .mixinStandardHelpOptions(true);
        spec.usageMessage().description("Runs other people's Python workflow steps, safely and fast.");
        CommandLine root = new CommandLine(spec);
        Map<String, Supplier<Object>> all = subcommands();
        // Reading a command's annotations is slow, so only the one that is asked for is read.
        boolean named = arguments.length > 0 && all.containsKey(arguments[0]);
        all.forEach((name, command) -> {
            if (!named || name.equals(arguments[0])) {
                root.addSubcommand(name, command.get());
            }
        });
        if (arguments.length == 0) {
            root.usage(System.err);
            return ExitCodes.WRONG_CALL;
        }
        return root.setExpandAtFiles(false)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setParameterExceptionHandler((error, _) -> wrongCall(error))
                .setExecutionExceptionHandler(Main::failure)
                .execute(arguments);
    }

    /** The start script runs root's commands without a JVM. This only lists one. */
    private static CommandSpec summary(String description) {
        CommandSpec spec = CommandSpec.create();
        spec.usageMessage().description(description);
        return spec;
    }

    private static int wrongCall(ParameterException error) {
        String suggestion = error instanceof UnmatchedArgumentException unknown
                        && !unknown.getSuggestions().isEmpty()
                ? "Did you mean " + unknown.getSuggestions().getFirst() + "? "
                : "";
        System.err.println("slotrun: " + error.getMessage());
        System.err.printf(
                "%sSee `%s --help`.%n",
                suggestion, error.getCommandLine().getCommandSpec().qualifiedName());
        return ExitCodes.WRONG_CALL;
    }

    private static int failure(Exception error, CommandLine command, ParseResult parsed) {
        return switch (error) {
            case RunnerException refusal -> complain(refusal.getMessage(), ExitCodes.of(refusal));
            case ArtifactException refusal -> complain(refusal.getMessage(), Replies.exitCode(refusal));
            case RelayException refusal -> complain(refusal.getMessage(), ExitCodes.of(refusal));
            case TenantException refusal ->
                complain(
                        refusal.getMessage(),
                        Callers.statusOf(refusal) < 500 ? ExitCodes.WRONG_CALL : ExitCodes.RUNNER_FAILED);
            case HttpError failed -> complain(failed.getMessage(), ExitCodes.RUNNER_FAILED);
            case IllegalArgumentException wrong -> complain(wrong.getMessage(), ExitCodes.WRONG_CALL);
            case IOException failed -> complain(IoErrors.describe(failed), ExitCodes.RUNNER_FAILED);
            case UncheckedIOException failed -> failure(Objects.requireNonNull(failed.getCause()), command, parsed);
            default -> {
                // A fault of ours, for which the trace is the useful part.
                error.printStackTrace(command.getErr());
                command.getErr().flush();
                yield ExitCodes.RUNNER_FAILED;
            }
        };
    }

    private static int complain(@Nullable String message, int code) {
        System.err.println("slotrun: " + message);
        return code;
    }
}
