package dev.slotrun.relay.internal.load;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactRequest;
import java.util.function.Function;

/** A script's {@code artifacts} and {@code collect_artifact}. Whether they exist is known only when it runs. */
final class ArtifactFields {
    static final String LOADS = "artifacts";
    static final String COLLECT = "collect_artifact";

    private ArtifactFields() {}

    static ArtifactRequest read(Element step) {
        var asked = read(step.get(LOADS), value -> ArtifactRequest.fromJson(value, null));
        var collect = read(step.get(COLLECT), value -> ArtifactRequest.fromJson(null, value))
                .collect();
        if (collect != null && collect.path().startsWith("/")) {
            step.get(COLLECT).object();
            step.get(COLLECT)
                    .get("path")
                    .report("it is absolute", "name a folder inside STEP_OUTPUT_DIR, such as \"out\"");
        }
        return new ArtifactRequest(asked.loads(), collect, asked.unpacked());
    }

    /** Reports those of the fields that are present. */
    static void refuse(Element step, String reason, String... fields) {
        for (String field : fields) {
            if (step.get(field).isPresent()) {
                step.get(field).report("'%s' %s".formatted(field, reason), "move it to a script node of its own");
            }
        }
    }

    private static ArtifactRequest read(Element field, Function<Object, ArtifactRequest> parse) {
        try {
            return field.isPresent() ? parse.apply(field.json().as(Object.class)) : ArtifactRequest.NONE;
        } catch (ArtifactException refusal) {
            // Each of its messages is a cause, a semicolon and a remedy.
            String message = String.valueOf(refusal.getMessage());
            int remedy = message.lastIndexOf("; ");
            field.report(message.substring(0, remedy), message.substring(remedy + 2));
            return ArtifactRequest.NONE;
        }
    }
}
