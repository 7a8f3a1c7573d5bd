package dev.slotrun.models;

import static dev.slotrun.models.ModelException.Kind.PERMANENT;

import dev.slotrun.models.internal.transport.Endpoint;
import dev.slotrun.models.internal.transport.Post;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** The providers that an environment's variables name. Each method throws {@link ModelException} for a bad setting. */
public final class Models {
    private static final String DEFAULT_MODEL = "SLOTRUN_MODEL";

    /** Long, because some models send nothing while they reason. */
    private static final Duration LONGEST_SILENCE = Duration.ofMinutes(10);

    private final Map<String, String> environment;
    private final Duration longestSilence;

    public Models(Map<String, String> environment) {
        this(environment, LONGEST_SILENCE);
    }

    Models(Map<String, String> environment, Duration longestSilence) {
        this.environment = environment;
        this.longestSilence = longestSilence;
    }

    /**
     * Call it before the JVM's first HTTP connection. Otherwise the JDK gives a proxy no password for a tunnel, and sends
     * an unanswered request, which may be paid for, a second time without a word.
     */
    public static void configureJdkClient() {
        System.getProperties().putIfAbsent("sun.net.http.retryPost", "false");
        System.getProperties().putIfAbsent("jdk.http.auth.tunneling.disabledSchemes", "");
    }

    public Model defaultModel() {
        String setting = environment.getOrDefault(DEFAULT_MODEL, "").strip();
        if (setting.isEmpty()) {
            throw new ModelException(
                    PERMANENT,
                    "no model is chosen; set %s=provider:model, or execution_llm in planning/step_config.json"
                            .formatted(DEFAULT_MODEL));
        }
        String[] parts = setting.split(":", 2);
        return Provider.named(parts[0])
                .filter(_ -> parts.length == 2 && !parts[1].isBlank())
                .map(provider -> new Model(provider, parts[1], Map.of()))
                .orElseThrow(() -> new ModelException(
                        PERMANENT,
                        "%s is '%s'; write openai:MODEL or anthropic:MODEL".formatted(DEFAULT_MODEL, setting)));
    }

    /** Checks the provider's settings, and sends nothing. */
    public void require(Provider provider) {
        var _ = new Endpoint(provider, environment);
    }

    /** A blank system prompt is left out. */
    public Chat open(Model model, String system, List<Tool> tools, Caller caller) {
        var endpoint = new Endpoint(model.provider(), environment);
        return new Chat(model, system, tools, endpoint, new Post(endpoint, longestSilence), caller);
    }
}
