package dev.slotrun.app.execute;

import com.fasterxml.jackson.core.JsonProcessingException;
import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Outcome;
import dev.slotrun.artifacts.ArtifactRequest;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.NearMiss;
import dev.slotrun.base.StrictJson;
import dev.slotrun.egress.Network;
import dev.slotrun.http.Fields;
import dev.slotrun.spi.Safeguard;
import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The body of {@code POST /api/execute}.
 *
 * @param text the command line as it was sent
 * @param logPlace {@code log_file} as it was sent, or else {@code log_directory} with a slash
 * @param ignoredEnv the names in {@code extra_env} that are not allowed
 */
record ExecuteRequest(
        String text,
        Command.Builder command,
        int timeoutSeconds,
        List<String> ignoredEnv,
        ArtifactRequest artifacts,
        String logPlace) {
    private static final int MAX_PATH_LENGTH = 4095;
    private static final int LOG_BUFFER_BYTES = 48_000;
    private static final int MAX_UNKNOWN_FIELDS = 100;
    private static final List<String> SHELL_PREFIXES = List.of("sh -c ", "bash -c ", "/bin/sh -c ", "/bin/bash -c ");
    private static final List<String> ALLOWED_PREFIXES = List.of(
            "MCP_",
            "SECRET_",
            "VAR_",
            "STEP_",
            "SCRIPT_",
            "RUNLOOP_",
            "REPORT_",
            "WORKFLOW_FOLDER_",
            "WORK_FOLDER_",
            "WORKFLOW_TRIGGER_",
            "WORKFLOW_KB_",
            "BRAIN_GIT_");
    private static final Set<String> ALLOWED_NAMES = Set.of(
            "DB_PATH",
            "WORKFLOW_CODE_ROOT",
            "WORKFLOW_CODE_DEPS",
            "WORKFLOW_DB_ACCESS",
            "RUN_FOLDER",
            "CREW_RUN_DIR",
            "CREW_OUTPUT_DIR",
            "PYTHONPATH",
            "PYTHONDONTWRITEBYTECODE",
            "GIT_AUTHOR_NAME",
            "GIT_AUTHOR_EMAIL",
            "GIT_COMMITTER_NAME",
            "GIT_COMMITTER_EMAIL");

    static Fields fieldsOf(byte[] body) {
        try {
            return new Fields(JsonText.readObject(body), "");
        } catch (JsonProcessingException error) {
            throw new IllegalArgumentException(
                    "the body is not JSON at " + StrictJson.explain(error).getMessage(), error);
        } catch (IOException error) {
            throw new IllegalArgumentException(error.getMessage(), error);
        }
    }

    /**
     * Throws {@link IllegalArgumentException}, or a 400, for a malformed body.
     *
     * @param confinesUnguarded whether a request without a guard gets the docs folder and no more
     */
    static ExecuteRequest from(Fields body, Path docs, boolean confinesUnguarded) {
        String text = body.text("command", "");
        if (text.isEmpty()) {
            throw new IllegalArgumentException("command is required");
        }
        ArtifactRequest artifacts =
                ArtifactRequest.fromJson(body.untyped("artifacts"), body.untyped("collect_artifact"));
        body.flag("use_shell", false);
        int asked = body.wholeNumber("timeout").orElse(0);
        int timeout = asked > 0 ? asked : asked == 0 ? 3600 : 60;
        String folder = body.text("working_directory", "");
        Command.Builder command = Command.shell(withoutShellPrefix(text))
                .workingDirectory(resolve(docs, folder.isBlank() ? "" : folder, "working_directory"))
                .timeout(Duration.ofSeconds(timeout))
                .limits(LimitFields.read(body.object("limits")))
                .engine(engine(body.text("engine", "auto")))
                .outputDirFromEnv();
        Fields guard = body.object("folder_guard");
        boolean hasPaths = grant(guard, docs, command);
        boolean enabled = guard.flag("enabled", false);
        refuseNearMisses(guard);
        if (!enabled && hasPaths) {
            throw new IllegalArgumentException(
                    "folder_guard has paths but is not enabled; set \"enabled\": true, or leave the paths out");
        }
        if (!enabled && confinesUnguarded) {
            command.allowWrite(docs);
        } else if (!enabled) {
            command.unguarded();
        }
        List<String> ignored = new ArrayList<>();
        body.object("extra_env").asTexts().forEach((name, value) -> {
            if (ALLOWED_NAMES.contains(name) || ALLOWED_PREFIXES.stream().anyMatch(name::startsWith)) {
                command.env(name, value);
            } else {
                ignored.add(name);
            }
        });
        if (body.flag("db_read_snapshot", false)) {
            command.snapshotDatabase();
        }
        String logPlace = keepLog(body, docs, command);
        refuseNearMisses(body);
        return new ExecuteRequest(text, command, timeout, ignored, artifacts, logPlace);
    }

    /** The log's file, named as the caller named its place. */
    String nameOf(Outcome.LogFile log) {
        return logPlace.endsWith("/") ? logPlace + log.path().getFileName() : logPlace;
    }

    private static String keepLog(Fields body, Path docs, Command.Builder command) {
        String file = body.text("log_file", "");
        String folder = body.text("log_directory", "");
        int bytes =
                body.wholeNumber("log_buffer_bytes").filter(asked -> asked > 0).orElse(LOG_BUFFER_BYTES);
        if (file.endsWith("/")) {
            throw new IllegalArgumentException("log_file ends in a slash; name a file, or use log_directory");
        }
        if (!file.isBlank()) {
            command.logFile(resolve(docs, file, "log_file"));
            return file;
        }
        if (!folder.isBlank()) {
            command.logFolder(resolve(docs, folder, "log_directory"), bytes);
        }
        return folder.endsWith("/") ? folder : folder + "/";
    }

    private static String withoutShellPrefix(String text) {
        String line = text.stripLeading();
        for (String prefix : SHELL_PREFIXES) {
            String rest =
                    line.startsWith(prefix) ? line.substring(prefix.length()).stripLeading() : null;
            if (rest != null && !rest.startsWith("'") && !rest.startsWith("\"")) {
                return rest;
            }
        }
        return text;
    }

    /** Returns whether the guard names any path. */
    private static boolean grant(Fields guard, Path docs, Command.Builder command) {
        guard.flag("strict_allowlist", false);
        command.network(network(guard));
        int paths = paths(guard, "read_paths", docs, command::allowRead)
                + paths(guard, "write_paths", docs, command::allowWrite)
                + paths(guard, "blocked_paths", docs, command::block)
                + paths(guard, "blocked_write_paths", docs, command::blockWrite);
        return paths > 0;
    }

    private static Network network(Fields guard) {
        boolean denied = guard.flag("deny_network", false);
        if (!guard.has("allow_hosts")) {
            return denied ? Network.NONE : Network.PUBLIC;
        }
        List<String> hosts = guard.texts("allow_hosts");
        if (denied && !hosts.isEmpty()) {
            throw new IllegalArgumentException("folder_guard has deny_network and allow_hosts; leave one of them out");
        }
        try {
            return denied ? Network.NONE : Network.only(hosts);
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException("in folder_guard.allow_hosts, " + malformed.getMessage(), malformed);
        }
    }

    private static int paths(Fields guard, String name, Path docs, Consumer<Path> add) {
        // A blank entry would otherwise mean the whole docs folder.
        List<String> paths =
                guard.texts(name).stream().filter(path -> !path.isBlank()).toList();
        paths.forEach(path -> add.accept(resolve(docs, path, name)));
        return paths.size();
    }

    private static void refuseNearMisses(Fields fields) {
        List<String> unknown = fields.unknown();
        if (unknown.size() > MAX_UNKNOWN_FIELDS) {
            throw new IllegalArgumentException(
                    "an object has over %d unknown fields, the limit; leave them out".formatted(MAX_UNKNOWN_FIELDS));
        }
        for (String name : unknown) {
            Optional<String> remedy = Safeguard.meantBy(name, Safeguard.all())
                    .map(ExecuteRequest::remedy)
                    .or(() -> NearMiss.of(name, List.of("enabled")).map(_ -> "use folder_guard.enabled"));
            if (remedy.isPresent()) {
                throw notKnown(fields, name, remedy.get());
            }
        }
    }

    private static IllegalArgumentException notKnown(Fields fields, String name, String remedy) {
        return new IllegalArgumentException("there is no field " + fields.pathOf(name) + "; " + remedy);
    }

    private static String remedy(Safeguard meant) {
        return switch (meant) {
            case GUARD, LIMITS, TIMEOUT -> "use " + meant.field() + ", at the top of the request";
            case READ, WRITE, BLOCK, BLOCK_WRITE, NETWORK, HOSTS -> "use folder_guard." + meant.field();
            case MEMORY, PROCESSES, CPUS, TMP, WRITTEN -> "use limits." + meant.field();
            case SCHEMA, CALLERS -> "this route cannot enforce " + meant.field() + ", so leave it out";
        };
    }

    private static Path resolve(Path docs, String path, String field) {
        if (path.length() > MAX_PATH_LENGTH) {
            throw new IllegalArgumentException(
                    "a path in %s is over the limit of %d bytes".formatted(field, MAX_PATH_LENGTH));
        }
        try {
            return docs.resolve(path);
        } catch (InvalidPathException error) {
            String what = path.indexOf('\0') >= 0 ? "a NUL character" : "half of a surrogate pair";
            throw new IllegalArgumentException("a path in %s holds %s; remove it".formatted(field, what), error);
        }
    }

    private static Engine engine(String name) {
        return switch (name) {
            case "auto", "" -> Engine.AUTO;
            case "cold" -> Engine.COLD;
            case "graalpy" -> Engine.GRAALPY;
            default -> throw new IllegalArgumentException("engine must be auto, cold or graalpy");
        };
    }
}
