package dev.slotrun.app.call;

import dev.slotrun.Command;
import dev.slotrun.Json;
import dev.slotrun.app.execute.LimitFields;
import dev.slotrun.artifacts.ArtifactRequest;
import dev.slotrun.base.JsonText;
import dev.slotrun.egress.HostRule;
import dev.slotrun.egress.Network;
import dev.slotrun.http.Fields;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * A script with all that it needs. Whatever is malformed throws {@link IllegalArgumentException}, or a 400.
 *
 * @param files from path to Base64
 */
public record CallRequest(
        Command.Builder command, Network network, Map<String, String> files, ArtifactRequest artifacts) {
    public static final int MAX_BYTES = 32 << 20;

    static final List<String> FIELDS = List.of(
            "source",
            "input",
            "packages",
            "files",
            "artifacts",
            "collect_artifact",
            "allow_hosts",
            "timeout",
            "limits");

    private static final int MAX_SOURCE_CHARS = 1 << 20;
    private static final int MAX_PACKAGES = 500;
    private static final int USUAL_SECONDS = 300;
    private static final int MOST_SECONDS = 86_400;

    /** It changes the array. */
    public static CallRequest parse(byte[] json) {
        try {
            return from(JsonText.readObjectKeeping(json, "input"));
        } catch (IOException malformed) {
            throw new IllegalArgumentException(
                    "the request must be a JSON object, but " + malformed.getMessage(), malformed);
        }
    }

    /** {@code input} is the bytes of its JSON. */
    static CallRequest from(Map<String, Object> values) {
        values.keySet().forEach(CallRequest::requireKnown);
        Fields fields = new Fields(values, "");
        String source = fields.requiredText("source");
        if (source.length() > MAX_SOURCE_CHARS) {
            throw new IllegalArgumentException("source is over the limit of %d characters; pass data in input or files"
                    .formatted(MAX_SOURCE_CHARS));
        }
        Command.Builder command =
                Command.source(source).timeout(timeout(fields)).limits(LimitFields.read(fields.object("limits")));
        if (fields.untyped("input") instanceof byte[] input) {
            command.input(input(input));
        }
        List<String> packages = fields.texts("packages");
        if (packages.size() > MAX_PACKAGES) {
            throw new IllegalArgumentException("packages has over %d entries, the limit".formatted(MAX_PACKAGES));
        }
        packages.forEach(command::require);
        return new CallRequest(
                command,
                network(fields.texts("allow_hosts")),
                fields.object("files").asTexts(),
                ArtifactRequest.fromJson(fields.untyped("artifacts"), fields.untyped("collect_artifact")));
    }

    static void requireKnown(String field) {
        if (!FIELDS.contains(field)) {
            throw new IllegalArgumentException(
                    "there is no field '%.200s'; the fields are %s".formatted(field, String.join(", ", FIELDS)));
        }
    }

    /** For a caller who may not open a private address, beyond those that the operator has opened to all. */
    public CallRequest withPublicHostsOnly(List<HostRule> openToAll) {
        for (HostRule host : network.hosts()) {
            if (host.isPlainlyClosed() && !openToAll.contains(host.trusted())) {
                throw new IllegalArgumentException(
                        "allow_hosts takes only public hosts here; whoever starts Slotrun can open another with --allow-host");
            }
        }
        List<HostRule> capped =
                network.hosts().stream().map(HostRule::publicOnly).toList();
        return new CallRequest(command, new Network(network.kind(), capped), files, artifacts);
    }

    private static Json input(byte[] json) {
        try {
            return Json.parse(json);
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException("input is not JSON: " + malformed.getMessage(), malformed);
        }
    }

    private static Duration timeout(Fields fields) {
        double seconds = fields.number("timeout").orElse((double) USUAL_SECONDS);
        if (seconds < 0.001 || seconds > MOST_SECONDS) {
            throw new IllegalArgumentException(
                    "timeout must be above 0 and at most %d seconds".formatted(MOST_SECONDS));
        }
        return Duration.ofMillis(Math.round(seconds * 1000));
    }

    private static Network network(List<String> hosts) {
        try {
            return hosts.isEmpty() ? Network.NONE : Network.only(hosts);
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException("in allow_hosts, " + malformed.getMessage(), malformed);
        }
    }
}
