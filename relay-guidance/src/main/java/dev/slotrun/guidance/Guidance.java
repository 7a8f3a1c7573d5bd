package dev.slotrun.guidance;

import com.github.mustachejava.DefaultMustacheFactory;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Renders the guidance as Markdown. */
public final class Guidance {
    /** The names that {@link #named} knows, its alias aside. */
    public static final List<String> NAMES = List.of("builder", "code-flow");

    private static final Map<String, String> BUILDER_BY_KIND = Map.of("relay", "builder-relay.md");

    private Guidance() {}

    /** The guidance on Relays in general. {@code learn_code_flow} is the name that AgentWorks has for code-flow. */
    public static Optional<String> named(String name) {
        return switch (name) {
            case "builder" -> builder("relay", Map.of());
            case "code-flow", "learn_code_flow" -> Optional.of(render("code-flow.md", Map.of()));
            default -> Optional.empty();
        };
    }

    /** The builder's guidance for one folder, or nothing if there is none for its manifest's kind. */
    public static Optional<String> builder(String kind, Outline outline) {
        return builder(
                kind, Map.of("relay", outline, "broken", !outline.problems().isEmpty()));
    }

    private static Optional<String> builder(String kind, Map<String, Object> values) {
        return Optional.ofNullable(BUILDER_BY_KIND.get(kind)).map(template -> render(template, values));
    }

    private static String render(String template, Map<String, Object> values) {
        var templates = new DefaultMustacheFactory("dev/slotrun/guidance") {
            // The result is Markdown, so nothing is escaped as HTML.
            @Override
            public void encode(String value, Writer writer) {
                try {
                    writer.write(value);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            }
        };
        return templates
                        .compile(template)
                        .execute(new StringWriter(), values)
                        .toString()
                        .strip() + "\n";
    }
}
