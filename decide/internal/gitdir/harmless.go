package gitdir

import (
	"slices"
	"strings"
)

// harmlessKeys are the settings of git-config(1) whose values are never run, and name no file
// that git runs, includes or writes. "*" stands for any subsection or any last part.
var harmlessKeys = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.precomposeunicode core.symlinks
	core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace core.abbrev core.commentchar core.compression core.longpaths
	core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.preloadindex core.trustctime core.checkstat core.commitgraph
	core.multipackindex core.splitindex core.fsync core.fsyncmethod core.bigfilethreshold core.sharedrepository core.excludesfile
	extensions.objectformat extensions.partialclone extensions.worktreeconfig extensions.relativeworktrees extensions.preciousobjects
	user.name user.email user.useconfigonly user.signingkey author.name author.email committer.name committer.email
	remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune remote.*.prunetags remote.*.promisor
	remote.*.partialclonefilter remote.*.followremotehead remote.*.skipdefaultupdate remote.*.skipfetchall remote.*.gh-resolved
	branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base
	branch.autosetupmerge branch.autosetuprebase branch.sort submodule.active submodule.recurse submodule.*.active submodule.*.branch
	submodule.*.ignore submodule.*.shallow submodule.*.fetchrecursesubmodules
	init.defaultbranch checkout.defaultremote checkout.guess checkout.workers commit.gpgsign commit.verbose commit.cleanup
	tag.gpgsign tag.forcesignannotated tag.sort gpg.format pull.rebase pull.ff push.default push.autosetupremote push.followtags
	fetch.prune fetch.prunetags fetch.recursesubmodules fetch.parallel fetch.writecommitgraph merge.ff merge.conflictstyle merge.renames
	merge.renamelimit merge.log merge.autostash rebase.autostash rebase.autosquash rebase.updaterefs rerere.enabled rerere.autoupdate
	diff.renames diff.renamelimit diff.algorithm diff.colormoved diff.context diff.mnemonicprefix diff.noprefix diff.submodule
	apply.whitespace log.date log.decorate log.follow log.showsignature format.pretty blame.ignorerevsfile
	gc.auto gc.autodetach gc.autopacklimit gc.pruneexpire gc.reflogexpire maintenance.auto receive.denycurrentbranch
	receive.denynonfastforwards uploadpack.allowfilter uploadpack.allowanysha1inwant protocol.version http.postbuffer
	lfs.repositoryformatversion advice.* color.* color.*.* column.* feature.* i18n.* index.* pack.* status.*`)

// addressKeys name a remote or its address.
var addressKeys = strings.Fields(`remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote branch.*.pushremote submodule.*.url`)

// plainValues are the keys that are harmless with some values only.
var plainValues = map[string][]string{
	"core.fsmonitor":           {"false"},
	"core.usebuiltinfsmonitor": {"false"},
	"core.hookspath":           {"/dev/null"},
	"extensions.refstorage":    {"files", "reftable"},
	"submodule.*.update":       {"checkout", "rebase", "merge", "none"},
}

// Harmless reports whether git runs nothing because of the entry. A key that it does not know is not harmless.
func (e Entry) Harmless() bool {
	section, rest, _ := strings.Cut(e.Key, ".")
	key, whole := e.Key, section+".*"
	if i := strings.LastIndexByte(rest, '.'); i >= 0 {
		key, whole = section+".*"+rest[i:], section+".*.*"
	}
	if slices.Contains(addressKeys, key) {
		return isPlainAddress(e.Value)
	}
	return slices.Contains(harmlessKeys, key) || slices.Contains(harmlessKeys, whole) || slices.Contains(plainValues[key], e.Value)
}

// isPlainAddress reports whether git reaches an address by itself. For "NAME::…", and for a
// scheme that it does not know, it runs the program git-remote-NAME.
func isPlainAddress(address string) bool {
	first, rest, _ := strings.Cut(address, ":")
	switch {
	case strings.HasPrefix(address, "-"):
		return false
	case strings.ContainsAny(first, "/["): // a path, or an IPv6 address
		return true
	case strings.HasPrefix(rest, "//"):
		return slices.Contains([]string{"https", "http", "ssh", "git", "file", "git+ssh", "ssh+git"}, first) && !strings.HasPrefix(rest, "//-")
	}
	return !strings.HasPrefix(rest, ":")
}
