package dev.slotrun.e2b.internal.templates;

import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.fleet.Creation;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Origin;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.http.HttpError;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;

/** Says what a name stands for: the owner's snapshot, else their template, else one that the host has for everyone. */
public final class Origins implements Origin.Finder {
    static final String IMAGE_TOOLS = "image-tools";
    private static final String ALL_LANGUAGES = "code-interpreter-full";

    private final Catalog catalog;
    private final Storage storage;
    private final Machines machines;
    private final E2bSettings settings;

    Origins(Catalog catalog, Storage storage, Machines machines, E2bSettings settings) {
        this.catalog = catalog;
        this.storage = storage;
        this.machines = machines;
        this.settings = settings;
    }

    @Override
    public Origin find(String owner, String name) {
        Optional<Origin> snapshot = storage.snapshot(owner, name)
                .map(one -> new Origin(
                        name, name, one.id(), Objects.requireNonNullElse(one.size(), settings.size()), one.setup()));
        Origin found = snapshot.or(() -> built(owner, Name.parse(name))).orElseGet(() -> shared(name));
        // The operator may have lowered a limit since.
        E2bSettings.Size most = settings.size();
        var size = new E2bSettings.Size(
                Math.min(found.size().memoryMb(), most.memoryMb()),
                Math.min(found.size().cpus(), most.cpus()),
                most.diskMb());
        return new Origin(found.id(), found.alias(), found.image(), size, found.setup());
    }

    private Optional<Origin> built(String owner, Name name) {
        return catalog.find(owner, name.template())
                .flatMap(template -> catalog.tagged(template, name.tagOrDefault())
                        .map(build -> {
                            Layer result = Objects.requireNonNull(build.result());
                            return new Origin(
                                    template.id(), template.name(), result.image(), build.size(), result.setup());
                        }));
    }

    /** Only the launcher knows whether it is there. */
    Origin shared(String given) {
        Name name = Name.parse(given);
        if (!name.tagOrDefault().equals(Name.DEFAULT_TAG)
                || !name.template().matches("[a-z0-9_-]{1,64}")
                || (name.template().equals(ALL_LANGUAGES) && !settings.interpreter())) {
            throw Creation.noTemplate(given);
        }
        return new Origin(
                name.template(),
                name.template(),
                Machines.TEMPLATE_PREFIX + name.template(),
                settings.size(),
                Setup.NONE);
    }

    @Override
    public void prepare(String name) {
        if (isOnDemand(Name.parse(name).template())) {
            var _ = machines.layersOf(shared(name).image(), _ -> {});
        }
    }

    private static boolean isOnDemand(String name) {
        return name.equals(ALL_LANGUAGES) || name.equals(IMAGE_TOOLS);
    }

    @Override
    public void countSpawn(String owner, String id) {
        if (catalog.withId(id).filter(one -> one.owner().equals(owner)).isPresent()) {
            catalog.countSpawn(id);
        }
    }

    /** The id of what has this name. A bare name also finds a template whose tags do not include the default. */
    public String idOf(String owner, String name) {
        Optional<Catalog.Template> own = catalog.find(owner, name);
        if (own.isPresent()
                && Name.parse(name).tag().isEmpty()
                && !catalog.tags(own.get()).isEmpty()) {
            return own.get().id();
        }
        Origin found = find(owner, name);
        if (!isOnDemand(found.id())) {
            var _ = layersOf(found, _ -> {});
        }
        return found.id();
    }

    List<String> layersOf(Origin origin, Consumer<String> progress) {
        try {
            return machines.layersOf(origin.image(), progress);
        } catch (HttpError error) {
            throw error.code().equals("missing") ? Creation.noTemplate(origin.alias()) : error;
        }
    }
}
