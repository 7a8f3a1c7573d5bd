package dev.slotrun.relay.internal.node;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Plan;
import dev.slotrun.relay.internal.text.Reference;
import dev.slotrun.relay.internal.text.Template;
import dev.slotrun.relay.internal.text.ValueText;
import dev.slotrun.relay.spi.Attempt;
import dev.slotrun.relay.spi.RunFolder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What an attempt may take from the run's input, from finished nodes and from its item.  */
final class EarlierValues {
    /** What the longest text that is taken from a value needs while it is made. */
    private static final int TEXT_BYTES = 48 << 20;

    private final Attempt attempt;

    EarlierValues(Attempt attempt) {
        this.attempt = attempt;
    }

    String render(Template template) {
        return template.render(reference -> switch (lookUp(reference)) {
            case ValueText.Lookup.Found(String text) -> text;
            case ValueText.Lookup.Missing(String reason) -> throw missing(reference.toString(), reason);
        });
    }

    /** The argument that stands for one entry of {@code context_dependencies}. */
    String dependency(String entry) {
        if (entry.contains("/")) {
            return entry;
        }
        Plan plan = attempt.run().relay().plan();
        String subject = "the dependency '" + entry + "'";
        if (attempt.finished().contains(entry)) {
            List<String> declared = plan.node(entry).header().declaredFiles();
            return file(subject, entry, declared.isEmpty() ? RunFolder.RESULT_FILE : declared.getFirst());
        }
        for (Node node : plan.nodes()) {
            if (!(node instanceof Node.Branch)
                    && attempt.finished().contains(node.id())
                    && node.header().declaredFiles().contains(entry)) {
                return file(subject, node.id(), entry);
            }
        }
        throw missing(subject, "the node that makes it did not run on the path that this run took");
    }

    @TrustedPaths(LOOKS)
    private String file(String subject, String nodeId, String name) {
        Path file = attempt.run().folder().nodeFolder(nodeId).resolve(name);
        if (!Files.exists(file, NOFOLLOW_LINKS)) {
            throw notWritten(subject, nodeId, name);
        }
        return file.toString();
    }

    private ValueText.Lookup lookUp(Reference reference) {
        try {
            Value value = root(reference);
            return Tab.briefly(() -> {
                Tab.add(2 * value.size() + Math.min(2 * value.size(), TEXT_BYTES));
                return ValueText.at(value.load(), reference);
            });
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    Value root(Reference reference) throws IOException {
        if (reference.isItem()) {
            return new LoopList(attempt).item();
        }
        String nodeId = reference.nodeId();
        if (nodeId == null) {
            return attempt.run().folder().input();
        }
        if (!attempt.finished().contains(nodeId)) {
            throw missing(
                    reference.toString(), "node '%s' did not run on the path that this run took".formatted(nodeId));
        }
        return attempt.run()
                .folder()
                .output(StepId.of(nodeId))
                .orElseThrow(() -> notWritten(reference.toString(), nodeId, RunFolder.RESULT_FILE));
    }

    private static AttemptFailed notWritten(String subject, String nodeId, String name) {
        String fix =
                name.equals(RunFolder.RESULT_FILE) ? "call set_output in its script" : "write it to STEP_OUTPUT_DIR";
        return missing(subject, "node '%s' left no %s; %s".formatted(nodeId, name, fix));
    }

    static AttemptFailed missing(String subject, String reason) {
        return new AttemptFailed(PERMANENT, "cannot resolve %s: %s".formatted(subject, reason));
    }
}
