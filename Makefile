# make            build into obj/
# make install    install; honours PREFIX, SYSCONFDIR and DESTDIR
# make deb        build a Debian package in obj/; also rpm, and dist for the source tarball
# make image      build an OCI image in obj/; honours IMAGE_NAME and IMAGE_PACKAGES
# make run        start a private instance and open a sandboxed shell, or run CMD='...'
# make test       run the unit tests and the regress suite
# make test-hosts test the packages, and other kernels and init systems under emulation
# make test-kubernetes test the image and the Helm chart on a cluster; part of test-hosts
# make bench      measure against peers; IRON_PROXY may name an iron-proxy program
# make fuzz       fuzz each parser for FUZZTIME, by default a minute
# make soak       the fault tests at length; honours SEED, KILLS and FRAMES
# make lint       gofmt, go vet, golangci-lint and mandoc

VERSION    = 0.2.0
PREFIX    ?= /usr/local
SYSCONFDIR ?= /etc
MANDIR    ?= $(PREFIX)/share/man
UNITDIR   ?= $(PREFIX)/lib/systemd/system
ZSHDIR    ?= $(PREFIX)/share/zsh/site-functions
OBJ       ?= obj

# sudo's PATH rarely has Go.
export PATH := $(PATH):/usr/local/go/bin:/usr/sbin:/sbin
GO ?= go
GOBUILD = $(GO) build -trimpath -buildvcs=false -ldflags '-s -w -X main.version=$(VERSION) -X main.sysconfdir=$(SYSCONFDIR)'
# With -trimpath everywhere, and cgo only where it is needed, each package is compiled once
# for the build, the tests and lint.
GOTEST  = $(GO) test -trimpath -count=1 -timeout 45m
WITHCGO = ./sandboxd ./privsep/pledge
PURE    = $$($(GO) list ./... | grep -vx $(WITHCGO:./%=-e hermesd/%))

LIBEXEC = $(OBJ)/libexec/hermesd
# Every folder with a main.go below these is a child. A job is installed as job-NAME.
programs = $(patsubst %/main.go,./%,$(wildcard $(addsuffix /main.go,$1)))
# hermesctl-top is no child, but is installed among them.
CHILDREN = ./ctl/top/hermesctl-top ./privsep/spawn ./egressd ./secretd $(call programs,hermesd/worker hermesd/shared/* hermesd/helper/* sandboxd/init sandboxd/checkpoint sandboxd/guest/*)
JOBS     = $(call programs,hermesd/job/* sandboxd/job/* secretd/job/*)

.PHONY: all build install install-racing uninstall dist deb rpm image run test test-hosts test-kubernetes bench soak fuzz lint clean

all: build

# For another architecture, set GOARCH and CC.
# Go's own cache knows what is out of date. Only sandboxd, for libcontainer, uses cgo.
build:
	@rc/need build
	@mkdir -p $(LIBEXEC)
	CGO_ENABLED=0 $(GOBUILD) -o $(OBJ)/sbin/hermesd ./hermesd/parent
	CGO_ENABLED=0 $(GOBUILD) -o $(OBJ)/bin/hermesctl ./ctl
	CGO_ENABLED=0 $(GOBUILD) -o $(LIBEXEC)/ $(CHILDREN)
	CGO_ENABLED=0 $(GOBUILD) -o $(OBJ)/job/ $(JOBS)
	@for job in $(notdir $(JOBS)); do \
		case $$job in bot) name=gateway;; scan) name=quarantine;; *) name=$$job;; esac; \
		ln -f $(OBJ)/job/$$job $(LIBEXEC)/job-$$name || exit; \
	done
	CGO_ENABLED=1 $(GOBUILD) -tags runc_nocriu -o $(LIBEXEC)/ ./sandboxd
	CGO_ENABLED=1 GOARCH= CC= $(GO) run -trimpath ./privsep/pledge $$($(GO) env GOARCH) $(LIBEXEC)
	@chmod -R a+rX $(OBJ)

# For the tests alone, over a scratch installation: the children with the most goroutines, built with the race detector, and their filters.
# A child's root has no C library, so they are static.
RACING = ./hermesd/worker ./hermesd/shared/control ./egressd
install-racing:
	@mkdir -p $(OBJ)/race
	CGO_ENABLED=1 $(GO) build -race -trimpath -buildvcs=false -tags netgo,osusergo \
		-ldflags '-w -linkmode external -extld "$(CC) $(CURDIR)/regress/testdata/race-options.c" -extldflags "-static -Wl,-z,muldefs"' \
		-o $(OBJ)/race/ $(RACING)
	CGO_ENABLED=1 $(GO) run -trimpath ./privsep/pledge -race $$($(GO) env GOARCH) $(OBJ)/race
	@for role in $(notdir $(RACING)); do cp $(OBJ)/race/$$role $(OBJ)/race/$$role.bpf $(PREFIX)/libexec/hermesd/ || exit; done

# Each is mode:source:destination.
FILES = 755:$(OBJ)/sbin/hermesd:$(PREFIX)/sbin/hermesd 755:$(OBJ)/bin/hermesctl:$(PREFIX)/bin/hermesctl \
	$(foreach f,$(wildcard man/*.[578]),644:$f:$(MANDIR)/man$(subst .,,$(suffix $f))/$(notdir $f)) \
	$(foreach f,hermesd.service hermesd.socket,644:$(OBJ)/rc/$f:$(UNITDIR)/$f) \
	$(foreach f,launch hermesd.init hermesd.openrc,755:$(OBJ)/rc/$f:$(PREFIX)/share/hermesd/$f) \
	644:etc/config.yaml:$(PREFIX)/share/hermesd/config.yaml \
	$(foreach f,$(wildcard etc/plugins/*/*.*),644:$f:$(PREFIX)/share/hermesd/$(f:etc/%=%)) \
	$(foreach f,$(wildcard rc/chart/*.* rc/chart/*/*),644:$f:$(PREFIX)/share/hermesd/$(f:rc/%=%)) \
	644:rc/hermesd.sysusers:$(PREFIX)/lib/sysusers.d/hermesd.conf \
	644:rc/hermesd.tmpfiles:$(PREFIX)/lib/tmpfiles.d/hermesd.conf \
	644:rc/hermesctl.bash:$(PREFIX)/share/bash-completion/completions/hermesctl \
	644:rc/hermesctl.fish:$(PREFIX)/share/fish/vendor_completions.d/hermesctl.fish \
	644:rc/hermesctl.zsh:$(ZSHDIR)/_hermesctl
EACH_FILE = printf '%s\n' $(FILES) | while IFS=: read -r mode from to; do

# It writes nothing outside PREFIX, and starts nothing.
install: build
	@mkdir -p $(OBJ)/rc
	@for f in launch hermesd.init hermesd.openrc hermesd.service hermesd.socket; do \
		sed 's|@PREFIX@|$(PREFIX)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g' rc/$$f >$(OBJ)/rc/$$f || exit; \
	done
	@$(EACH_FILE) install -D -m $$mode $$from $(DESTDIR)$$to || exit; done
	@ln -sf hermesctl $(DESTDIR)$(PREFIX)/bin/hermes-docker
	@install -d -m 755 $(DESTDIR)$(PREFIX)/libexec/hermesd
	@for f in $(LIBEXEC)/*; do \
		case $$f in *.bpf) mode=644;; *) mode=755;; esac; \
		install -m $$mode $$f $(DESTDIR)$(PREFIX)/libexec/hermesd/ || exit; \
	done
	@[ -n '$(DESTDIR)' ] || echo 'Installed. With systemd, start it with: systemd-sysusers && systemctl enable --now hermesd'

# The state and the configuration stay.
uninstall:
	@$(EACH_FILE) rm -f $(DESTDIR)$$to || exit; done
	rm -f $(DESTDIR)$(PREFIX)/bin/hermes-docker
	rm -rf $(DESTDIR)$(PREFIX)/libexec/hermesd $(DESTDIR)$(PREFIX)/share/hermesd

# Packages are built from the tarball, and all bear the date of the release.
NAME = hermesd-$(VERSION)
SOURCES = ARCHITECTURE.md CHANGELOG.md LICENSE Makefile README.md go.mod go.sum ctl debian egressd etc hermesd man privsep rc regress sandboxd secretd $(wildcard vendor)
dist deb rpm image: export SOURCE_DATE_EPOCH ?= $(shell date +%s -d "$$(sed -n '/^ -- /{s/.*>  //p;q}' debian/changelog)")

dist:
	rm -rf $(OBJ)/dist
	mkdir -p $(OBJ)/dist/$(NAME)
	cp -a .ci .gitignore .golangci.yml $(SOURCES) $(OBJ)/dist/$(NAME)
	cd $(OBJ)/dist/$(NAME) && { [ -d vendor ] || $(GO) mod vendor; }
	tar -C $(OBJ)/dist --sort=name --mtime=@$$SOURCE_DATE_EPOCH --owner=0 --group=0 --numeric-owner \
		--mode=u+w,go-w,a+rX,a-s -I 'gzip -n' -cf $(abspath $(OBJ))/$(NAME).tar.gz $(NAME)

# The builds inside must not inherit this one's variables.
FRESH = env -u MAKEFLAGS -u MAKELEVEL -u OBJ -u PREFIX -u DESTDIR GOCACHE="$$($(GO) env GOCACHE)"

deb: dist
	@rc/need build deb
	rm -rf $(OBJ)/deb
	mkdir $(OBJ)/deb
	tar -C $(OBJ)/deb -xf $(OBJ)/$(NAME).tar.gz
	cd $(OBJ)/deb/$(NAME) && $(FRESH) dpkg-buildpackage -b --no-sign -Ppkg.hermesd.own-go -a$$($(GO) env GOARCH)
	mv $(OBJ)/deb/*.deb $(OBJ)

# --nodeps, because rpm does not know of a Go from elsewhere.
rpm: dist
	@rc/need build rpm
	$(FRESH) rpmbuild -tb --nodeps -D '_topdir $(abspath $(OBJ))/rpm' -D '_rpmdir $(abspath $(OBJ))' \
		-D '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' -D '_buildhost reproducible' -D '_binary_payload w3.zstdio' \
		-D 'use_source_date_epoch_as_buildtime 1' -D 'clamp_mtime_to_source_date_epoch 1' $(OBJ)/$(NAME).tar.gz

# IMAGE_PACKAGES adds Debian packages. IMAGE_SUITE, IMAGE_SOURCES and IMAGE_NODE pin what goes in: see rc/image.
IMAGE_NAME ?= localhost/hermesd:$(VERSION)
export IMAGE_NAME IMAGE_PACKAGES IMAGE_SUITE IMAGE_SOURCES IMAGE_NODE
IMAGE_TREE = $(abspath $(OBJ))/image/tree
IMAGE_DOC  = $(IMAGE_TREE)/usr/local/share/doc/hermesd
image:
	@rc/need image
	rm -rf $(IMAGE_TREE)
	@$(MAKE) -s install PREFIX=/usr/local SYSCONFDIR=/etc DESTDIR=$(IMAGE_TREE)
	install -m 755 rc/image/container-start $(IMAGE_TREE)/usr/local/share/hermesd
	install -m 755 rc/image/man $(IMAGE_TREE)/usr/local/bin
	makewhatis $(IMAGE_TREE)/usr/local/share/man
	install -D -m 644 LICENSE $(IMAGE_DOC)/LICENSE
	[ -d vendor ] && cp -a vendor $(IMAGE_TREE) || $(GO) mod vendor -o $(IMAGE_TREE)/vendor
	cd $(IMAGE_TREE) && $(CURDIR)/rc/licenses >$(IMAGE_DOC)/LICENSE.modules && rm -r vendor
	@arch=$$($(GO) env GOARCH) && VERSION=$(VERSION) ARCH=$$arch \
		rc/image/build $(OBJ)/image $(IMAGE_TREE) $(OBJ)/$(NAME)-$$arch.oci.tar

# CMD reaches the script unexpanded, whatever dollars and quotes it has.
unexport CMD
run: export RUN_CMD = $(value CMD)
run:
	@$(MAKE) -s build
	@rc/try $(OBJ)

# The regress suite runs with the race detector in the worker, control and egressd. RACING_FLAG= runs it without.
RACING_FLAG ?= -racing
test:
	@rc/need build test
	regress/apptainer obj/apptainer
	regress/fetch-opencode obj/opencode
	regress/fetch-tls-clients obj/tls-clients
	regress/fetch-aws-clients obj/aws-clients
	regress/fetch-agents obj/agents
	regress/fetch-node obj/node22
	regress/fetch-mcp-server obj/mcp-server
	regress/fetch-playwright obj/playwright
	regress/tirith/fetch obj/tirith
	$(GOTEST) -tags runc_nocriu $(TESTFLAGS) $(WITHCGO)
	CGO_ENABLED=0 $(GOTEST) $(TESTFLAGS) $$(echo "$(PURE)" | grep -vx -e hermesd/regress -e hermesd/regress/hosts -e hermesd/regress/kubernetes)
	CGO_ENABLED=0 $(GOTEST) -parallel 8 $(TESTFLAGS) ./regress $(RACING_FLAG)

# Run it alone, since emulation would starve the other tests.
test-hosts:
	@rc/need build test hosts deb rpm image containers
	regress/hosts/fetch obj/hosts
	regress/hosts/fetch-apparmor obj/apparmor
	CGO_ENABLED=0 $(GOTEST) -parallel 3 $(TESTFLAGS) ./regress/hosts
	$(MAKE) test-kubernetes

# TESTFLAGS='-v -timeout 0 -keep' keeps a cluster for use by hand, and TESTFLAGS='-run NONE -bench Pod' measures a pod.
test-kubernetes: image
	@rc/need kubernetes
	regress/kubernetes/fetch obj/kubernetes
	CGO_ENABLED=0 $(GOTEST) ./regress/kubernetes -image=$(abspath $(OBJ))/$(NAME)-$$($(GO) env GOARCH).oci.tar $(TESTFLAGS)

bench:
	@rc/need build test bench
	[ -x obj/srt/node_modules/.bin/srt ] || npm install --silent --ignore-scripts --prefix obj/srt @anthropic-ai/sandbox-runtime@0.0.84
	CGO_ENABLED=0 $(GOTEST) -timeout 30m -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x ./regress

# Left alone, Go may spend the whole minute on shrinking the first input that reaches new code.
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' $(filter-out obj/ vendor/,$(wildcard */)) | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		CGO_ENABLED=0 $(GO) test -trimpath -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),1m) -fuzzminimizetime 20x $(TESTFLAGS) ./$${file%/*} || exit; \
	done

# FRAMES is how many wrong messages are sent on each channel; 1000 is all that there are.
SEED   ?= $(shell date +%s)
KILLS  ?= 1000
FRAMES ?= 1000
soak:
	@rc/need build test
	CGO_ENABLED=0 $(GO) test -trimpath -count=1 -timeout 0 -v -parallel 4 -run '^Test(Kills|Rogue|Disk|Neighbours)' ./regress -seed $(SEED) -kills $(KILLS) -frames $(FRAMES)

LINTER = GOFLAGS="$$($(GO) env GOFLAGS) -trimpath" golangci-lint run --allow-parallel-runners
lint:
	@rc/need build lint
	! gofmt -l $(filter-out obj/ vendor/,$(wildcard */)) | grep .
	CGO_ENABLED=0 $(GO) vet -trimpath $(PURE)
	$(GO) vet -trimpath -tags runc_nocriu $(WITHCGO)
	CGO_ENABLED=0 $(LINTER) $$(echo "$(PURE)" | sed 's|^hermesd/|./|')
	$(LINTER) --build-tags runc_nocriu $(WITHCGO)
	mandoc -Tlint -Wwarning man/*.[578]

clean:
	rm -rf $(OBJ)
