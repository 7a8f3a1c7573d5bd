package dev.slotrun.relay;

import dev.slotrun.guidance.Guidance;
import dev.slotrun.guidance.Outline;
import dev.slotrun.relay.engine.Flow;
import dev.slotrun.relay.internal.load.RelayReader;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.spi.Relay;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The builder's guidance for one folder. A broken Relay gets it too, with its problems: that is when it is needed. */
public final class BuilderGuidance {
    private BuilderGuidance() {}

    /** Throws {@link RelayException} if the folder has no manifest, or one of a kind that has no guidance. */
    public static String of(Path folder) {
        String kind = RelayReader.kind(folder).orElse("relay");
        return Guidance.builder(kind, outline(folder))
                .orElseThrow(() -> new RelayException(
                        RelayException.Reason.INVALID,
                        "there is no builder guidance for the kind '%s' of %s; set \"kind\": \"relay\" in its workflow.json"
                                .formatted(kind, folder)));
    }

    private static Outline outline(Path folder) {
        try {
            Relay relay = Relay.load(folder);
            List<Outline.Entry> nodes = relay.plan().nodes().stream()
                    .map(node -> new Outline.Entry(
                            node.id(), node.kind(), oneLine(node.header().title()), facts(node)))
                    .toList();
            return new Outline(oneLine(relay.manifest().label()), nodes, List.of());
        } catch (InvalidRelayException invalid) {
            return new Outline(
                    folder.toString(),
                    List.of(),
                    invalid.problems().stream().map(Problem::toString).toList());
        }
    }

    private static List<String> facts(Node node) {
        List<String> facts = new ArrayList<>(List.of(node.header().description()));
        Node.Loop loop = node.loop();
        if (loop != null) {
            facts.add("Runs for each item of `%s`, %d at a time.".formatted(loop.list(), loop.maxParallel()));
        }
        switch (node) {
            case Node.Wait wait -> {
                facts.add("Waits for an answer to: " + wait.prompt().source());
                facts.add(handsOn(wait.id(), wait.next()));
            }
            case Node.Script script -> {
                facts.add("Runs `code/%s/main.py`.".formatted(script.id()));
                facts.add(script.keepsState() ? "Keeps state in `STEP_STATE_DIR`." : "");
                script.dependencies().forEach(entry -> facts.add("Depends on `%s`.".formatted(entry)));
                facts.add(handsOn(script.id(), script.next()));
            }
            case Node.Branch branch -> {
                facts.add(branch.question());
                facts.add("Tests `%s`.".formatted(branch.value().source()));
                branch.routes().forEach(route -> facts.add(describe(branch, route)));
            }
            case Node.Agent agent -> {
                agent.messages().forEach(message -> facts.add("Asks: " + message.source()));
                agent.tools()
                        .forEach(tool -> facts.add("May call `%s`, which is `code/%s/main.py`: %s"
                                .formatted(tool.name(), tool.script().id(), tool.description())));
                facts.add(handsOn(agent.id(), agent.next()));
            }
        }
        return facts.stream()
                .filter(fact -> !fact.isBlank())
                .map(BuilderGuidance::oneLine)
                .toList();
    }

    private static String handsOn(String id, String next) {
        return next.equals(Flow.END)
                ? "Its value is the Relay's result."
                : "Its value is `{{steps.%s.output}}`. Next comes `%s`.".formatted(id, next);
    }

    private static String describe(Node.Branch branch, Node.Route route) {
        List<String> values = new ArrayList<>();
        branch.cases().forEach((value, id) -> {
            if (id.equals(route.id())) {
                values.add("`" + value + "`");
            }
        });
        if (route.id().equals(branch.defaultRoute())) {
            values.add("any other value");
        }
        return "Route `%s` leads to `%s`, on %s."
                .formatted(route.id(), route.next(), values.isEmpty() ? "no value" : String.join(" or ", values));
    }

    private static String oneLine(String text) {
        return text.strip().replaceAll("\\s+", " ");
    }
}
