//! What the threads of a process share: its files, slots and interned definitions.

use super::files::Files;
use super::slot::{OwnedSlot, Slot};
use crate::clock::Clock;
use crate::guard::panic_point;
use crate::lifecycle::{self, Destination, Setup};
use crate::os::modules::Loaded;
use offscope_trace::chunk::{self, Content, Label};
use offscope_trace::codec::{Encoder, MAX_EVENT_BYTES};
use offscope_trace::definition::{self, Definition, End, FileStamp, Module, Notice, Site, Unseen};
use offscope_trace::event::Event;
use offscope_trace::limits::NAME_BYTES;
use offscope_trace::units::{ModuleId, NameId, Nanos, SiteId};
use offscope_trace::{folder, live};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

pub struct Store {
    pub header: &'static live::Header,
    /// None where they could not be made, and once the trace is finished.
    files: Option<Files>,
    /// Each with whether it lies in the live file.
    slots: Vec<(Slot, bool)>,
    definitions: Option<OwnedSlot>,
    chunks: u32,
    complained: bool,
    names: FxHashMap<Arc<str>, NameId>,
    texts: Vec<Arc<str>>,
    sites: FxHashMap<Site, SiteId>,
    modules: FxHashMap<Loaded, ModuleId>,
    notices: FxHashSet<Notice>,
}

impl Store {
    pub fn create(setup: &Setup) -> Self {
        let files = Files::create(&setup.destination).inspect_err(|error| {
            let (Destination::Run(dir) | Destination::Folder { dir, .. }) = &setup.destination;
            lifecycle::say(&format!(
                "cannot write a trace in {}: {error}. The program runs on untraced.",
                dir.display()
            ));
        });
        let mut store = Self {
            header: Box::leak(Box::default()),
            files: files.ok(),
            slots: Vec::new(),
            definitions: None,
            chunks: 0,
            complained: false,
            names: FxHashMap::default(),
            texts: Vec::new(),
            sites: FxHashMap::default(),
            modules: FxHashMap::default(),
            notices: FxHashSet::default(),
        };
        store.define(&Definition::Process(definition::Process {
            pid: std::process::id(),
            host: folder::host_name(),
            rank: setup.rank,
            job: setup.job.clone(),
            program: std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned(),
            started: lifecycle::started(),
            event_cost: super::writer::event_cost(),
        }));
        // SAFETY: the memory is zeroed, aligned and ours for ever.
        store.header = unsafe { &*store.memory(live::HEADER_BYTES).0.as_mut_ptr().cast() };
        // Outside the file, they are better appended one by one.
        store.definitions = Some(store.new_slot(Content::Definitions)).filter(|_| store.slots[0].1);
        store
    }

    pub fn new_slot(&mut self, content: Content) -> OwnedSlot {
        let (memory, is_in_file) = self.memory(live::SLOT_BYTES);
        let slot = OwnedSlot::new(memory);
        slot.view().header.begin(content, self.next_chunk());
        self.slots.push((slot.view(), is_in_file));
        slot
    }

    /// Saves the chunk in a slot, packed by [`chunk::pack`], and begins the next there.
    pub fn rotate(&mut self, slot: Slot, label: &Label, header: &[u8], stored: &[u8]) {
        self.append(label, header, stored);
        slot.header.begin(label.content, self.next_chunk());
    }

    pub fn define(&mut self, definition: &Definition) {
        let line = definition.to_line();
        let Some(mut slot) = self.definitions.take_if(|_| line.len() <= live::SLOT_PAYLOAD_BYTES) else {
            self.append_alone(Content::Definitions, &line, (Nanos(0), Nanos(0)));
            return;
        };
        if slot.room().len() < line.len()
            && let Some((label, payload)) = slot.committed()
        {
            let (header, stored) = chunk::pack(&label, payload);
            self.rotate(slot.view(), &label, &header, &stored);
        }
        panic_point();
        slot.room()[..line.len()].copy_from_slice(&line);
        slot.view().header.commit(line.len());
        self.definitions = Some(slot);
    }

    pub fn append_event(&mut self, event: &Event) {
        let mut bytes = [0; MAX_EVENT_BYTES];
        let length = Encoder::default().encode(event, &mut bytes);
        self.append_alone(Content::Events, &bytes[..length], (event.start, event.end()));
    }

    pub fn name(&mut self, text: &str) -> NameId {
        if let Some(id) = self.names.get(text) {
            return *id;
        }
        let id = NameId(self.texts.len() as u32 + 1);
        let shared = Arc::<str>::from(text);
        self.texts.push(shared.clone());
        self.names.insert(shared, id);
        self.define(&Definition::Name(id, within_limit(text)));
        id
    }

    pub fn reserve_name(&mut self) -> NameId {
        self.texts.push("".into());
        NameId(self.texts.len() as u32)
    }

    pub fn text_of(&self, name: NameId) -> String {
        self.texts.get((name.0 as usize).wrapping_sub(1)).map(|text| text.to_string()).unwrap_or_default()
    }

    pub fn site(&mut self, mut site: Site) -> SiteId {
        if let Some(source) = &mut site.source {
            (source.file, source.function) = (within_limit(&source.file), within_limit(&source.function));
        }
        if let Some(id) = self.sites.get(&site) {
            return *id;
        }
        let id = SiteId(self.sites.len() as u32 + 1);
        self.sites.insert(site.clone(), id);
        self.define(&Definition::Site(id, site));
        id
    }

    pub fn module(&mut self, loaded: &Loaded) -> ModuleId {
        if let Some(id) = self.modules.get(loaded) {
            return *id;
        }
        let id = ModuleId(self.modules.len() as u32 + 1);
        self.modules.insert(loaded.clone(), id);
        let origin = crate::os::images::find(loaded).and_then(|image| image.origin.as_ref());
        let (loaded, image) = origin.map_or((loaded, None), |(file, place)| (file, Some(place.clone())));
        let is_program = loaded.name.as_os_str().is_empty();
        let path = loaded.path();
        let stamp = FileStamp::of(if is_program { "/proc/self/exe".as_ref() } else { &path });
        let module = Module {
            path: path.to_string_lossy().into_owned(),
            build_id: loaded.build_id.clone(),
            stamp,
            image,
        };
        self.define(&Definition::Module(id, module));
        id
    }

    pub fn notice(&mut self, notice: Notice) {
        if self.notices.insert(notice.clone()) {
            self.define(&Definition::Notice(notice));
        }
    }

    /// The calls in progress will end unseen, and are not where the process dies.
    pub fn forget_calls(&self) {
        self.slots.iter().for_each(|(slot, _)| slot.header.set_unfinished(SiteId::NONE, Nanos(0)));
    }

    /// Where anything cannot be saved, the live file stays and keeps it.
    pub fn finish(&mut self, status: i32) {
        let Some(mut files) = self.files.take() else { return };
        self.header.depart(live::Departure::Exit(status), Clock::get().now());
        let mut save = |label: &Label, payload: &[u8]| {
            let (header, stored) = chunk::pack(label, payload);
            files.append(&[&header, &stored]).is_ok()
        };
        let mut are_all_saved = true;
        for (slot, is_in_file) in &self.slots {
            // SAFETY: a chunk is begun only under the lock around this store.
            if let Some((label, _)) = unsafe { slot.committed() }.filter(|(label, bytes)| !save(label, bytes))
            {
                are_all_saved = false;
                self.header
                    .lost_events
                    .fetch_add(if *is_in_file { 0 } else { label.count.into() }, Ordering::Relaxed);
            }
        }
        let end = End {
            at: Clock::get().now(),
            status,
            lost_events: self.header.lost_events.load(Ordering::Relaxed),
        };
        let label = Label {
            content: Content::Definitions,
            id: self.chunks + 1,
            count: 1,
            earliest: end.at,
            latest: end.at,
        };
        if are_all_saved && save(&label, &Definition::End(end).to_line()) {
            files.remove_live();
        }
    }

    fn next_chunk(&mut self) -> u32 {
        self.chunks += 1;
        self.chunks
    }

    fn append_alone(&mut self, content: Content, payload: &[u8], (earliest, latest): (Nanos, Nanos)) {
        let label = Label { content, id: self.next_chunk(), count: 1, earliest, latest };
        let (header, stored) = chunk::pack(&label, payload);
        self.append(&label, &header, &stored);
    }

    fn append(&mut self, label: &Label, header: &[u8], stored: &[u8]) {
        if let Some(Err(error)) = self.files.as_mut().map(|files| files.append(&[header, stored])) {
            if label.content == Content::Events {
                self.header.lost_events.fetch_add(label.count.into(), Ordering::Relaxed);
            }
            self.complain(&error);
        }
    }

    /// Zeroed memory, and whether there was room for it in the live file.
    fn memory(&mut self, bytes: usize) -> (&'static mut [u8], bool) {
        match self.files.as_mut().map(|files| files.grow_live(bytes)) {
            Some(Ok(memory)) => return (memory, true),
            Some(Err(error)) => {
                self.complain(&error);
                let text = format!(
                    "a buffer could not be kept in a file ({error}): its last events survive only a clean exit with room on the disk"
                );
                self.notice(Notice { text, unseen: Unseen::Nothing });
            }
            None => {}
        }
        (Box::leak(Box::new(memmap2::MmapMut::map_anon(bytes).expect("memory for a buffer"))).as_mut(), false)
    }

    fn complain(&mut self, error: &io::Error) {
        if let (Some(files), false) = (&self.files, std::mem::replace(&mut self.complained, true)) {
            lifecycle::say(&format!(
                "cannot write {}: {error}. The program runs on; lost events are counted.",
                files.events.display()
            ));
        }
    }
}

pub fn within_limit(text: &str) -> String {
    if text.len() <= NAME_BYTES {
        return text.to_owned();
    }
    let end = (0..=NAME_BYTES).rfind(|end| text.is_char_boundary(*end));
    format!("{}…", &text[..end.unwrap_or(0)])
}
