package dev.slotrun.e2b.internal.templates;

import dev.slotrun.base.Sha256;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Origin;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.fleet.Shell;
import dev.slotrun.e2b.internal.fleet.Startup;
import dev.slotrun.egress.Egress;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** One build, from its base to the check of its start command. */
final class Build {
    private final String owner;
    private final BuildRecord record;
    private final Recipe recipe;
    private final Shop shop;
    private final BuildLog log;
    private final Workbench bench;
    private boolean forced;
    /** Part of every key, because the host's templates keep their names when their files change. */
    private List<String> baseFiles = List.of();

    /** What all builds share. */
    record Shop(
            Database database,
            Fleet fleet,
            Machines machines,
            Origins origins,
            LayerCache cache,
            BuildFiles files,
            Egress egress) {}

    private interface Making {
        Layer make() throws IOException;
    }

    Build(String owner, BuildRecord record, Recipe recipe, Shop shop) {
        this.owner = owner;
        this.record = record;
        this.recipe = recipe;
        this.shop = shop;
        this.log = new BuildLog(shop.database(), record.id());
        this.bench = new Workbench(shop.fleet(), shop.cache(), owner, record, log);
        this.forced = recipe.force();
    }

    /** Returns the record that it ends with. */
    BuildRecord run() {
        try {
            log.add(
                    "info",
                    "Building with %d MiB of memory and %d cores"
                            .formatted(record.size().memoryMb(), record.size().cpus()));
            Layer result = finish(applySteps(base()));
            bench.requireWanted();
            log.add("info", "Build finished in %d ms".formatted(System.currentTimeMillis() - record.updatedAt()));
            return record.with(BuildRecord.Status.READY, result, null);
        } catch (HttpError | IOException error) {
            String message = Objects.toString(error.getMessage(), error.toString());
            log.add("error", "Build failed: " + message);
            return record.failed(message, log.step());
        }
    }

    private Layer base() throws IOException {
        ImageName image = recipe.image();
        if (image != null) {
            ImagePull pull = new ImagePull(bench, log, shop.machines(), shop.egress());
            return cached("[base] FROM " + image, Sha256.hex("image " + image), () -> pull.pull(image));
        }
        // E2B's default image stands for the host's base, even if the owner has a template of that name.
        Origin origin = shop.cache()
                .pin(
                        record.id(),
                        () -> recipe.template().isEmpty()
                                ? shop.origins().shared("base")
                                : shop.origins().find(owner, recipe.template()));
        log.add("info", "[base] FROM TEMPLATE " + origin.alias());
        baseFiles = shop.origins().layersOf(origin, line -> log.output("slotrun", line));
        return new Layer(origin.image(), origin.setup());
    }

    private Layer applySteps(Layer base) throws IOException {
        Steps steps = new Steps(bench, log, shop.files(), owner);
        Layer layer = base;
        for (int number = 1; number <= recipe.steps().size(); number++) {
            Step step = recipe.steps().get(number - 1);
            Layer below = layer;
            log.enter(Integer.toString(number));
            forced |= step.force();
            layer = cached(
                    "[builder %d/%d] %s".formatted(number, recipe.steps().size(), step),
                    below.keyAfter(baseFiles, step.type(), step.args(), step.filesHash()),
                    () -> steps.apply(step, below));
        }
        return layer;
    }

    /** What the start command writes is not kept, or a new sandbox could look ready before it is. */
    private Layer finish(Layer built) throws IOException {
        log.enter("finalize");
        Layer finished = cached(
                "[finalize] Opening /usr/local and /code",
                built.keyAfter(baseFiles),
                () -> bench.change(built, sandbox -> {
                    bench.script(sandbox, "finish");
                    return built.setup();
                }));
        Setup setup = recipe.withCommands(finished.setup());
        if (!setup.ready().isEmpty()) {
            log.add("info", "[finalize] Starting '%s', and waiting for '%s'".formatted(setup.start(), setup.ready()));
            bench.use(finished.image(), sandbox -> {
                Startup.run(new Shell(sandbox, setup), Startup.PATIENCE, log::output);
                return setup;
            });
        }
        return new Layer(finished.image(), setup);
    }

    private Layer cached(String title, String key, Making making) throws IOException {
        Optional<Layer> found = forced ? Optional.empty() : shop.cache().find(owner, record, key);
        log.add("info", "%s%s [%s]".formatted(found.isPresent() ? "CACHED " : "", title, key));
        Layer layer = found.isPresent() ? found.get() : making.make();
        shop.cache().keep(owner, record, key, layer);
        return layer;
    }

    void cancel(String reason) {
        bench.cancel(reason);
    }
}
