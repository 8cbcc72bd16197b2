-- Each reason that a session needs the user is a row of its own.
create table attention (
    id integer primary key autoincrement,
    session_id text not null references sessions on delete cascade,
    kind text not null,
    text text not null,
    since real not null,
    is_announced integer not null default 0, -- notify_command has been run for it
    unique (session_id, kind)
);

insert into attention (session_id, kind, text, since)
select s.id, 'budget', json_extract(pause, '$.text'), coalesce(updated, created)
from trees join sessions s on s.id = trees.root_id where pause is not null;

-- A pause was also copied to any child that began a run, and left there. Only its root shows it now.
insert into attention (session_id, kind, text, since)
select id, case
        when needs_user glob 'approve: *' then 'approval'
        when needs_user glob 'It cannot run in the background.*' then 'no_owner'
        when needs_user glob 'Interrupted, and its parent is waiting.*' then 'interrupted'
        when needs_user glob '* messages with no other work, so no more are delivered.*' then 'message_loop'
        when needs_user in (select json_extract(body, '$.why') from goals where session_id = s.id and status = 'blocked')
            then 'blocked'
        when id in (select session_id from goals where status = 'limited') then 'limit'
        else 'failed'
    end, needs_user, coalesce(updated, created)
from sessions s
where needs_user not glob '* used. Paused*' and needs_user not glob '*; /budget resume tries sooner.';

-- A clean shutdown cleared the mark on a cell that waited for approval. Its draft still shows that it never began.
insert or ignore into attention (session_id, kind, text, since)
select s.id, 'approval', 'approve: ' || substr(replace(json_extract(e.body, '$.code'), char(10), ' ⏎ '), 1, 200), e.time
from drafts d
join sessions s on s.id = d.session_id
join branches b on b.id = s.branch_id
join events e on e.id = b.leaf_id
where s.state = 'running' and e.type = 'approval_asked' and json_extract(d.body, '$.activity') = 'waiting for your approval';

-- The column is emptied and not dropped, which SQLite could not do before 3.35.
drop view unfinished;
drop index sessions_active;
update sessions set needs_user = null where needs_user is not null;
create index sessions_running on sessions (root_id) where state = 'running';
create view unfinished (id) as
    select id from sessions indexed by sessions_running where state = 'running'
    union select id from sessions indexed by sessions_owing where owes_outcome
    union select session_id from inbox
    union select session_id from jobs where ended is null
    union select session_id from refinements where phase != 'closed'
    union select session_id from schedules where next_run is not null;
