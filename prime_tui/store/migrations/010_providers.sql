-- What a server's refusals have shown that it takes.
create table model_rules (
    model text primary key,
    rules text not null,
    time real not null
);

-- What a request paid to send again what the provider had already cached.
alter table usage add column miss_cause text;
alter table usage add column missed_tokens integer;
alter table usage add column missed_cost real;          -- null when the price is unknown
